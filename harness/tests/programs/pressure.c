/* Does what its arguments say, in order: fills and frees the disk at ./disk,
 * plants bugs, floods, and forks crowds. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))

static void *volatile sink;
static volatile int largest = INT_MAX, result;
static char block[1 << 16];
static int inodes_taken;

NOINLINE void planted_leak(void) { sink = malloc(1234), sink = NULL; }

NOINLINE void overflow_sum(void) { result = largest + 1; }

NOINLINE void bad_shift(void) { result = 1 << largest; }

NOINLINE void use_after_free(void) {
  char *volatile freed = malloc(8);
  free(freed);
  result = freed[0];
}

static void *race(void *unused) { return result++, unused; }

static const char *filler(int number) {
  return snprintf(block, 32, "disk/filler-%d", number), block;
}

static void fill_blocks(void) {
  int fd = open("disk/filler", O_WRONLY | O_CREAT | O_APPEND, 0644);
  while (write(fd, block, sizeof block) > 0) {
  }
  close(fd);
}

static void fill_inodes(void) {
  for (int fd; (fd = open(filler(inodes_taken), O_WRONLY | O_CREAT, 0644)) >= 0;
       close(fd))
    inodes_taken++;
}

static void free_disk(void) {
  unlink("disk/filler");
  while (inodes_taken)
    unlink(filler(--inodes_taken));
}

static void flood(const char *kind, int mebibytes) {
  unsigned seed = 1;
  for (size_t i = 0; i < sizeof block; i++) {
    seed = seed * 1103515245 + 12345;
    block[i] = !strcmp(kind, "junk")                    ? (char)(seed >> 16)
               : !strcmp(kind, "lines") && i % 64 == 63 ? '\n'
                                                        : 'x';
  }
  for (int i = 0; i < mebibytes * 16; i++)
    fwrite(block, sizeof block, 1, stdout);
}

/* What differs from one report to the next is the `function`, the `line`, the
 * `pid`, or `nothing`. */
static void print_reports(const char *varied, int count) {
  int by_function = !strcmp(varied, "function"),
      by_line = !strcmp(varied, "line"), by_pid = !strcmp(varied, "pid");
  for (int i = 0; i < count; i++)
    printf("==%d==ERROR: AddressSanitizer: heap-use-after-free on address 0x1\n"
           "    #0 0x1 in noisy_%d /src/noisy.c:%d\n"
           "SUMMARY: AddressSanitizer: heap-use-after-free\n",
           5000000 + i * by_pid, i * by_function, 1 + i * by_line);
}

/* Returns in each child, which runs the remaining steps. */
static void fork_crowd(int count, int waits) {
  for (int i = 0; i < count; i++) {
    if (!fork())
      return;
    if (waits)
      wait(NULL);
  }
  exit(0);
}

#ifdef HANGS_ON_LOAD
__attribute__((constructor)) static void hang(void) {
  dprintf(open("pid", O_WRONLY | O_CREAT, 0644), "%d\n", getpid());
  pause();
}
#endif

#define STEP(name) else if (!strcmp(*step, name))

int main(int argc, char **argv) {
  pthread_t thread;
  (void)argc;
  for (char **step = argv + 1; *step; step++, fflush(stdout)) {
    if (!**step)
      continue;
    STEP("leak") planted_leak();
    STEP("overflow") overflow_sum();
    STEP("shift") bad_shift();
    STEP("use-after-free") use_after_free();
    STEP("race")
    pthread_create(&thread, NULL, race, NULL), usleep(50000), race(NULL),
        pthread_join(thread, NULL);
    STEP("fill-blocks") fill_blocks();
    STEP("fill-inodes") fill_inodes();
    STEP("free") free_disk();
    /* The child runs the next step and exits. The parent skips it, and does not
     * mind how the child ends. */
    STEP("in-child")
    fork() ? (void)(wait(NULL), step++) : (void)(step[2] = NULL);
    STEP("flood") flood(step[1], atoi(step[2])), step += 2;
    STEP("reports") print_reports(step[1], atoi(step[2])), step += 2;
    STEP("children") fork_crowd(atoi(*++step), 1);
    STEP("orphans") fork_crowd(atoi(*++step), 0);
    STEP("ignore-term") signal(SIGTERM, SIG_IGN);
    STEP("linger") dprintf(STDOUT_FILENO, "pid %d\n", getpid()), pause();
    else abort();
  }
  return 0;
}
