/* Does what its arguments say, in order: plants bugs, starts children, and ends
 * in every way there is. main() lists the steps.
 *
 * A store to `sink` after a call keeps the compiler from turning that call into
 * a jump, which would take the caller off the stack. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))

/* States what holds without harness. If it fails, the probe has done harm. */
#define REQUIRE(condition)                                                     \
  do {                                                                         \
    if (!(condition)) {                                                        \
      fprintf(stderr, "harmed: %s\n", #condition);                             \
      exit(70);                                                                \
    }                                                                          \
  } while (0)

static void *volatile sink;
static void *volatile dangling[64];
static volatile int largest = INT_MAX;
static volatile int result;
static pthread_barrier_t holding;

/* These are two ways in which a program can blind its own leak check. */
#ifdef TURNED_OFF
int __lsan_is_turned_off(void) { return 1; }
#endif
#ifdef BUILT_IN_RULE
const char *__lsan_default_suppressions(void) { return "leak:malloc\n"; }
#endif

NOINLINE void lose_block(size_t size) {
  sink = malloc(size);
  sink = NULL;
}

NOINLINE void planted_leak(void) {
  lose_block(1234);
  sink = NULL;
}

NOINLINE void vendor_leak(void) {
  lose_block(100);
  sink = NULL;
}

/* Fills a dead stretch of the stack with pointers to a leaked block. */
NOINLINE void stale_leak(void) {
  void *volatile copies[1024];
  copies[0] = malloc(777);
  for (size_t i = 1; i < 1024; i++) {
    copies[i] = copies[0];
  }
}

/* Leaks from 2 to the power of `depth` different stacks. */
NOINLINE void fan_out(int depth) {
  if (depth == 0) {
    lose_block(8);
    return;
  }
  fan_out(depth - 1);
  sink = NULL;
  fan_out(depth - 1);
  sink = NULL;
}

/* Leaks from more stacks than the 5000 that a leak check considers. */
NOINLINE void vendor_flood(void) {
  fan_out(13);
  sink = NULL;
}

NOINLINE void large_leak(void) {
  lose_block(4000);
  sink = NULL;
}

NOINLINE void overflow_sum(void) { result = largest + 1; }

NOINLINE void bad_shift(void) { result = 1 << largest; }

NOINLINE void use_after_free(void) {
  char *volatile block = malloc(8);
  free(block);
  result = block[0];
}

/* Keeps pointers to freed memory, where the probe's canary may later land. */
static void keep_dangling_pointers(void) {
  for (size_t i = 0; i < 64; i++) {
    dangling[i] = malloc(i < 4 ? 90000 : 1 << 20);
    free(dangling[i]);
  }
}

static void *race(void *unused) {
  result++;
  return unused;
}

/* Holds the only pointer to a block, for as long as the process lives. */
static void *hold_block(void *unused) {
  void *volatile held = malloc(4242);
  pthread_barrier_wait(&holding);
  while (held) {
    pause();
  }
  return unused;
}

static void start_holding_thread(void) {
  pthread_t thread;
  pthread_barrier_init(&holding, NULL, 2);
  pthread_create(&thread, NULL, hold_block, NULL);
  pthread_barrier_wait(&holding);
}

static void *leave_from_thread(void *unused) {
  planted_leak();
  _exit(0);
  return unused;
}

static void *leak_on_thread(void *unused) {
  planted_leak();
  return unused;
}

static void *do_nothing(void *unused) { return unused; }

static void *leave_at_once(void *unused) {
  _exit(0);
  return unused;
}

/* Runs a thread to its end. With 0 `stack_bytes`, it has the usual stack. */
static void run_thread(void *(*run)(void *), size_t stack_bytes) {
  pthread_t thread;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  if (stack_bytes != 0) {
    pthread_attr_setstacksize(&attributes, stack_bytes);
  }
  REQUIRE(pthread_create(&thread, &attributes, run, NULL) == 0);
  REQUIRE(pthread_join(thread, NULL) == 0);
}

static void leave_from_handler(int number) { _exit(number != SIGUSR1); }

static void leave_on_signal_stack(void) {
  static char memory[16384];
  stack_t stack = {.ss_sp = memory, .ss_size = sizeof memory};
  sigaltstack(&stack, NULL);
  struct sigaction action = {.sa_handler = leave_from_handler,
                             .sa_flags = SA_ONSTACK};
  sigaction(SIGUSR1, &action, NULL);
  raise(SIGUSR1);
}

/* Does what glog's failure handler does. */
static void log_and_die(int number) {
  REQUIRE(write(STDERR_FILENO, "*** SIGSEGV received\n", 21) > 0);
  signal(number, SIG_DFL);
  raise(number);
}

/* Waits for a child, which has to exit with status 0. */
static void reap(pid_t child) {
  int status;
  REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

/* Returns only in a child that its parent traces, as a debugger would. */
static void become_traced(void) {
  pid_t child = fork();
  if (child == 0) {
    ptrace(PTRACE_TRACEME, 0, NULL, NULL);
    return;
  }
  int status;
  while (waitpid(child, &status, 0) == child && WIFSTOPPED(status)) {
    long passed_on = WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status);
    ptrace(PTRACE_CONT, child, NULL, (void *)passed_on);
  }
  exit(0);
}

enum afterwards { KEEP_LOADED, UNLOAD };

/* Loads the library at `path`, and calls its `function`. */
static void use_plugin(const char *path, int flags, const char *function,
                       enum afterwards afterwards) {
  void *plugin = dlopen(path, RTLD_NOW | flags);
  if (!plugin) {
    fprintf(stderr, "%s\n", dlerror());
    exit(71);
  }
  void (*call)(void) = (void (*)(void))dlsym(plugin, function);
  call();
  if (afterwards == UNLOAD) {
    REQUIRE(dlclose(plugin) == 0);
    REQUIRE(!dlopen(path, RTLD_NOW | RTLD_NOLOAD));
  }
}

/* Opens the program's own file under the lowest free descriptor numbers, where
 * a runtime that still uses a closed descriptor would write into it. */
static void open_own_file(void) {
  for (int i = 0; i < 4; i++) {
    REQUIRE(open("own-file", O_WRONLY | O_CREAT | O_APPEND, 0644) >= 0);
  }
}

/* Keeps a block out of forked children, as a driver does with one it pins. */
static void withhold_from_children(void) {
  REQUIRE(posix_memalign((void **)&dangling[0], 4096, 1 << 20) == 0);
  REQUIRE(madvise(dangling[0], 1 << 20, MADV_DONTFORK) == 0);
}

/* Forks, and tries to load a library, while no descriptor can be opened. */
static void fork_without_descriptors(void) {
  struct rlimit limit;
  REQUIRE(getrlimit(RLIMIT_NOFILE, &limit) == 0);
  struct rlimit only_standard = {3, limit.rlim_max};
  REQUIRE(setrlimit(RLIMIT_NOFILE, &only_standard) == 0);
  pid_t child = fork();
  if (child == 0) {
    _exit(0);
  }
  reap(child);
  REQUIRE(!dlopen("libresolv.so.2", RTLD_NOW));
  REQUIRE(setrlimit(RLIMIT_NOFILE, &limit) == 0);
}

static bool is(const char *step, const char *name) {
  return strcmp(step, name) == 0;
}

/* The steps are all in this one function because tests expect `main` to be the
 * caller of each planted bug. A step that takes arguments moves `word` on. */
int main(int argc, char **argv) {
  char *no_environment[] = {NULL};
  pthread_t thread;
  pid_t child;
  (void)argc;
  setvbuf(stdout, NULL, _IONBF, 0);
  for (char **word = argv + 1; *word; word++) {
    const char *step = *word;
    if (is(step, "")) {
      continue;
    }

    /* These steps plant bugs, or what resembles one. */
    else if (is(step, "leak")) {
      planted_leak();
    } else if (is(step, "stale-leak")) {
      stale_leak();
    } else if (is(step, "dangle")) {
      keep_dangling_pointers();
    } else if (is(step, "vendor-leak")) {
      vendor_leak();
    } else if (is(step, "vendor-flood")) {
      vendor_flood();
    } else if (is(step, "large-leak")) {
      large_leak();
    } else if (is(step, "overflow")) {
      overflow_sum();
    } else if (is(step, "shift")) {
      bad_shift();
    } else if (is(step, "use-after-free")) {
      use_after_free();
    } else if (is(step, "race")) {
      pthread_create(&thread, NULL, race, NULL);
      usleep(50000);
      race(NULL);
      pthread_join(thread, NULL);
    } else if (is(step, "crash-handler")) {
      signal(SIGSEGV, log_and_die);
    } else if (is(step, "segv")) {
      *(volatile int *)((char *)sink + 8) = 1;
    }

    /* These steps end the process. */
    else if (is(step, "exit")) {
      exit(atoi(word[1]));
    } else if (is(step, "_exit")) {
      _exit(0);
    } else if (is(step, "_Exit")) {
      _Exit(0);
    } else if (is(step, "quick_exit")) {
      quick_exit(0);
    } else if (is(step, "raw-exit")) {
      syscall(SYS_exit_group, 0);
    } else if (is(step, "kill")) {
      raise(SIGKILL);
    } else if (is(step, "abort")) {
      abort();
    } else if (is(step, "thread-exit")) {
      pthread_create(&thread, NULL, leave_from_thread, NULL);
      pthread_join(thread, NULL);
    } else if (is(step, "small-stack-exit")) {
      run_thread(leave_at_once, 16384);
    } else if (is(step, "signal-stack-exit")) {
      leave_on_signal_stack();
    } else if (is(step, "pthread_exit")) {
      pthread_exit(NULL);
    }

    /* These steps start threads. */
    else if (is(step, "thread")) {
      run_thread(do_nothing, 0);
    } else if (is(step, "thread-leak")) {
      run_thread(leak_on_thread, 0);
    } else if (is(step, "holding-thread")) {
      start_holding_thread();
    }

    /* These steps start other programs. All that follows `exec`, `bare-exec` or
       `spawn` is the other program's command line. */
    else if (is(step, "exec")) {
      REQUIRE(execvp(word[1], word + 1) == 0);
    } else if (is(step, "failed-exec")) {
      REQUIRE(execl("/", "/", (char *)NULL) < 0);
    } else if (is(step, "bare-exec")) {
      REQUIRE(execve(word[1], word + 1, no_environment) == 0);
    } else if (is(step, "spawn")) {
      REQUIRE(posix_spawn(&child, word[1], NULL, NULL, word + 1,
                          no_environment) == 0);
      return waitpid(child, NULL, 0) != child;
    } else if (is(step, "system")) {
      REQUIRE(system(*++word) == 0);
    }

    /* After these steps, it is a child that runs the remaining ones. */
    else if (is(step, "fork")) {
      child = fork();
      if (child != 0) {
        reap(child);
        exit(0);
      }
    } else if (is(step, "detach")) {
      if (fork() != 0) {
        exit(0);
      }
      setsid();
    } else if (is(step, "daemon")) {
      REQUIRE(daemon(1, 0) == 0);
    } else if (is(step, "traced")) {
      become_traced();
    }

    /* These steps make a child that ends at once, and the parent goes on. */
    else if (is(step, "fork-_exit")) {
      child = fork();
      if (child == 0) {
        _exit(0);
      }
      reap(child);
    } else if (is(step, "fork-exit")) {
      child = fork();
      if (child == 0) {
        exit(0);
      }
      reap(child);
    } else if (is(step, "vfork-_exit")) {
      child = vfork();
      if (child == 0) {
        _exit(0);
      }
      reap(child);
    } else if (is(step, "fork-killed")) {
      child = fork();
      if (child == 0) {
        pause();
      } else {
        kill(child, SIGKILL);
        waitpid(child, NULL, 0);
      }
    } else if (is(step, "no-descriptors")) {
      fork_without_descriptors();
    }

    /* These steps call into a library. The two that name it themselves keep its
       name off the command line, where harness would see it. */
    else if (is(step, "call")) {
      use_plugin(word[1], 0, word[2], KEEP_LOADED);
      word += 2;
    } else if (is(step, "call-unload")) {
      use_plugin(word[1], 0, word[2], UNLOAD);
      word += 2;
    } else if (is(step, "call-deepbind")) {
      use_plugin(word[1], RTLD_DEEPBIND, word[2], KEEP_LOADED);
      word += 2;
    } else if (is(step, "call-hidden")) {
      use_plugin("./libplugin.so", 0, *++word, KEEP_LOADED);
    } else if (is(step, "call-by-runpath")) {
      use_plugin("libvendor.so", 0, *++word, KEEP_LOADED);
    } else if (is(step, "runtime")) {
      void (*call)(void) = (void (*)(void))dlsym(RTLD_DEFAULT, *++word);
      call();
    }

    /* These steps change the state of the process. */
    else if (is(step, "timer")) {
      ualarm(40000, 0);
    } else if (is(step, "clearenv")) {
      clearenv();
    } else if (is(step, "drop-root")) {
      REQUIRE(setuid(65534) == 0);
    } else if (is(step, "chdir")) {
      REQUIRE(chdir("/") == 0);
    } else if (is(step, "close-each")) {
      for (int fd = 3; fd < 256; fd++) {
        close(fd);
      }
      open_own_file();
    } else if (is(step, "close-all")) {
      /* Before glibc 2.34, only the probe has this function. */
      void (*close_from)(int) = dlsym(RTLD_DEFAULT, "closefrom");
      close_from(3);
      open_own_file();
    } else if (is(step, "pin")) {
      withhold_from_children();
    } else if (is(step, "ignore-term")) {
      signal(SIGTERM, SIG_IGN);
    }

    /* These steps only look, wait or print. */
    else if (is(step, "no-children")) {
      REQUIRE(waitpid(-1, NULL, WNOHANG | __WALL) < 0);
    } else if (is(step, "sleep")) {
      usleep(1000 * (useconds_t)atoi(*++word));
    } else if (is(step, "print")) {
      puts(*++word);
    } else if (is(step, "print-env")) {
      const char *value = getenv(*++word);
      puts(value ? value : "(unset)");
    } else if (is(step, "print-pid")) {
      printf("pid %d\n", getpid());
    } else if (is(step, "print-cores")) {
      printf("%ld cores\n", sysconf(_SC_NPROCESSORS_ONLN));
    } else {
      REQUIRE(!"a known step");
    }
  }
  return 0;
}
