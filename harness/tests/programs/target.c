/* A target for attach tests, with a thread that alone holds a block.
 * usage: target HOW [leak], where HOW says what it does about SIGINT. */
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void *volatile sink;
static volatile sig_atomic_t is_stopping;

__attribute__((noinline)) void planted_leak(void) {
  sink = malloc(99), sink = NULL;
}

static void *hold_block(void *unused) {
  void *volatile held = malloc(4242);
  pthread_setname_np(pthread_self(), "rocp-bg-attach");
  while (held)
    pause();
  return unused;
}

static void note(int number) { is_stopping = number; }

/* What rocprofv3's tool does once it has finalized. */
static void signal_again(int number) {
  signal(number, SIG_DFL);
  raise(number);
}

static void raise_only(int number) { raise(number); }

int main(int argc, char **argv) {
  pthread_t thread;
  struct sigaction before;
  sigaction(SIGINT, NULL, &before);
  if (before.sa_handler != SIG_DFL)
    return 70;
  if (!strcmp(argv[1], "handles"))
    signal(SIGINT, note);
  if (!strcmp(argv[1], "ignores"))
    signal(SIGINT, SIG_IGN);
  if (!strcmp(argv[1], "re-raises"))
    signal(SIGINT, signal_again);
  if (!strcmp(argv[1], "one-shot"))
    sigaction(SIGINT,
              &(struct sigaction){.sa_handler = raise_only,
                                  .sa_flags = (int)SA_RESETHAND},
              NULL);
  if (argc > 2)
    planted_leak();
  pthread_create(&thread, NULL, hold_block, NULL);
  puts("listening"), fflush(stdout);
  while (!is_stopping) {
    if (!strcmp(argv[1], "allocates"))
      sink = malloc(300000), free(sink), sink = NULL;
    else if (!strcmp(argv[1], "dies"))
      pause(), puts("woke up"), fflush(stdout);
    else
      usleep(1000);
  }
  usleep(500000);
  puts("output complete");
  return 0;
}
