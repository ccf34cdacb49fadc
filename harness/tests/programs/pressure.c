/* Does what its arguments say, in order: fills and frees the disk at ./disk,
 * plants bugs, floods its output, and forks crowds. main() lists the steps. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))

static void *volatile sink;
static volatile int largest = INT_MAX;
static volatile int result;
static char block[1 << 16];
static int inodes_taken;

static bool is(const char *word, const char *name) {
  return strcmp(word, name) == 0;
}

NOINLINE void planted_leak(void) {
  sink = malloc(1234);
  sink = NULL;
}

NOINLINE void overflow_sum(void) { result = largest + 1; }

NOINLINE void bad_shift(void) { result = 1 << largest; }

NOINLINE void use_after_free(void) {
  char *volatile freed = malloc(8);
  free(freed);
  result = freed[0];
}

static void *race(void *unused) {
  result++;
  return unused;
}

static void race_with_thread(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, race, NULL);
  usleep(50000);
  race(NULL);
  pthread_join(thread, NULL);
}

/* Returns the name of one of the empty files that use up the inodes. */
static const char *filler(int number) {
  static char name[32];
  snprintf(name, sizeof name, "disk/filler-%d", number);
  return name;
}

static void fill_blocks(void) {
  int fd = open("disk/filler", O_WRONLY | O_CREAT | O_APPEND, 0644);
  while (write(fd, block, sizeof block) > 0) {
  }
  close(fd);
}

static void fill_inodes(void) {
  while (true) {
    int fd = open(filler(inodes_taken), O_WRONLY | O_CREAT, 0644);
    if (fd < 0) {
      return;
    }
    close(fd);
    inodes_taken++;
  }
}

static void free_disk(void) {
  unlink("disk/filler");
  while (inodes_taken > 0) {
    inodes_taken--;
    unlink(filler(inodes_taken));
  }
}

/* Prints random `junk`, short `lines`, or else one endless line. */
static void flood(const char *kind, int mebibytes) {
  unsigned seed = 1;
  for (size_t i = 0; i < sizeof block; i++) {
    seed = seed * 1103515245 + 12345;
    if (is(kind, "junk")) {
      block[i] = (char)(seed >> 16);
    } else if (is(kind, "lines") && i % 64 == 63) {
      block[i] = '\n';
    } else {
      block[i] = 'x';
    }
  }
  for (int i = 0; i < mebibytes * 16; i++) {
    fwrite(block, sizeof block, 1, stdout);
  }
}

/* Prints ASan reports. What is `varied` from one to the next is the `function`,
 * the `line`, the `pid`, or `nothing`. */
static void print_reports(const char *varied, int count) {
  for (int i = 0; i < count; i++) {
    int pid = 5000000 + (is(varied, "pid") ? i : 0);
    int function = is(varied, "function") ? i : 0;
    int line = 1 + (is(varied, "line") ? i : 0);
    printf("==%d==ERROR: AddressSanitizer: heap-use-after-free on address 0x1\n"
           "    #0 0x1 in noisy_%d /src/noisy.c:%d\n"
           "SUMMARY: AddressSanitizer: heap-use-after-free\n",
           pid, function, line);
  }
}

/* Returns only in the children, each of which runs the remaining steps. */
static void fork_crowd(int count, bool waits_for_each) {
  for (int i = 0; i < count; i++) {
    if (fork() == 0) {
      return;
    }
    if (waits_for_each) {
      wait(NULL);
    }
  }
  exit(0);
}

#ifdef HANGS_ON_LOAD
/* Built as a library, this stands for a driver that never finishes loading. */
__attribute__((constructor)) static void hang(void) {
  int fd = open("pid", O_WRONLY | O_CREAT, 0644);
  dprintf(fd, "%d\n", getpid());
  pause();
}
#endif

int main(int argc, char **argv) {
  (void)argc;
  for (char **word = argv + 1; *word; word++) {
    const char *step = *word;
    if (is(step, "")) {
      continue;
    } else if (is(step, "leak")) {
      planted_leak();
    } else if (is(step, "overflow")) {
      overflow_sum();
    } else if (is(step, "shift")) {
      bad_shift();
    } else if (is(step, "use-after-free")) {
      use_after_free();
    } else if (is(step, "race")) {
      race_with_thread();
    } else if (is(step, "fill-blocks")) {
      fill_blocks();
    } else if (is(step, "fill-inodes")) {
      fill_inodes();
    } else if (is(step, "free")) {
      free_disk();
    } else if (is(step, "in-child")) {
      /* The child runs the next step and exits. The parent skips that step, and
       * does not mind how the child ends. */
      if (fork() == 0) {
        word[2] = NULL;
      } else {
        wait(NULL);
        word++;
      }
    } else if (is(step, "flood")) {
      flood(word[1], atoi(word[2]));
      word += 2;
    } else if (is(step, "reports")) {
      print_reports(word[1], atoi(word[2]));
      word += 2;
    } else if (is(step, "children")) {
      fork_crowd(atoi(*++word), true);
    } else if (is(step, "orphans")) {
      fork_crowd(atoi(*++word), false);
    } else if (is(step, "ignore-term")) {
      signal(SIGTERM, SIG_IGN);
    } else if (is(step, "linger")) {
      dprintf(STDOUT_FILENO, "pid %d\n", getpid());
      pause();
    } else {
      abort();
    }
    fflush(stdout);
  }
  return 0;
}
