/* A target for attach tests, with a thread that alone holds a block.
 *
 * usage: target HOW [leak]
 *
 * HOW says what it does about SIGINT:
 *   handles    finishes its output, and returns from main
 *   ignores    goes on
 *   re-raises  restores the default in its handler, and raises it again
 *   one-shot   raises it again from a handler that the kernel has reset
 *   takes-info has a handler of three arguments, and then returns from main
 *   dies       has no handler, and sleeps
 *   allocates  has no handler, and is nearly always inside the allocator */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void *volatile sink;
static volatile sig_atomic_t is_stopping;

__attribute__((noinline)) void planted_leak(void) {
  sink = malloc(99);
  sink = NULL;
}

/* The block looks leaked to a check that cannot stop this thread. The thread's
 * name is the one by which harness knows that a target is ready. */
static void *hold_block(void *unused) {
  void *volatile held = malloc(4242);
  pthread_setname_np(pthread_self(), "rocp-bg-attach");
  while (held) {
    pause();
  }
  return unused;
}

static void note(int number) { is_stopping = number; }

static void note_with_info(int number, siginfo_t *info, void *context) {
  (void)info;
  (void)context;
  is_stopping = number;
}

/* This is what rocprofv3's tool does once it has finalized. */
static void signal_again(int number) {
  signal(number, SIG_DFL);
  raise(number);
}

static void raise_only(int number) { raise(number); }

static void say(const char *line) {
  puts(line);
  fflush(stdout);
}

static void set_up_sigint(const char *how) {
  if (strcmp(how, "handles") == 0) {
    signal(SIGINT, note);
  } else if (strcmp(how, "ignores") == 0) {
    signal(SIGINT, SIG_IGN);
  } else if (strcmp(how, "re-raises") == 0) {
    signal(SIGINT, signal_again);
  } else if (strcmp(how, "takes-info") == 0) {
    struct sigaction action = {.sa_sigaction = note_with_info,
                               .sa_flags = SA_SIGINFO};
    sigaction(SIGINT, &action, NULL);
  } else if (strcmp(how, "one-shot") == 0) {
    struct sigaction once = {.sa_handler = raise_only,
                             .sa_flags = (int)SA_RESETHAND};
    sigaction(SIGINT, &once, NULL);
  }
}

int main(int argc, char **argv) {
  const char *how = argv[1];

  /* A handler of the probe's must not be visible to the program. A profiler
   * that wraps sigaction shows its own. */
  struct sigaction before;
  sigaction(SIGINT, NULL, &before);
  if (before.sa_handler != SIG_DFL &&
      !dlopen("./wrapper.so", RTLD_NOLOAD | RTLD_LAZY)) {
    return 70;
  }
  set_up_sigint(how);
  if (argc > 2) {
    planted_leak();
  }

  pthread_t thread;
  pthread_create(&thread, NULL, hold_block, NULL);
  say("listening");
  while (!is_stopping) {
    if (strcmp(how, "allocates") == 0) {
      sink = malloc(300000);
      free(sink);
      sink = NULL;
    } else if (strcmp(how, "dies") == 0) {
      pause();
      say("woke up");
    } else {
      usleep(1000);
    }
  }
  /* Writing the output takes a while, and harness has to wait for it. */
  usleep(500000);
  puts("output complete");
  return 0;
}
