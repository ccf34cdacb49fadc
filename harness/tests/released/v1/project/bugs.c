/* Plants the bugs that its arguments name, in order. */
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static void *volatile sink;
static volatile int largest = INT_MAX;
static volatile int result;

void lose_block(size_t size) {
  sink = malloc(size);
  sink = NULL;
}

void leak_list(void) {
  sink = malloc(16);
  *(void **)sink = malloc(24);
  sink = NULL;
}

void leak_twice(void) {
  lose_block(30);
  lose_block(40);
}

void leak_fixed(void) { lose_block(50); }

void leak_vendor(void) { lose_block(60); }

void leak_over_budget(void) { lose_block(7000); }

void overflow(void) { result = largest + 1; }

void shift(void) { result = 1 << largest; }

void use_after_free(void) {
  char *volatile block = malloc(8);
  free(block);
  result = block[0];
}

void *write_first(void *unused) {
  result = 1;
  return unused;
}

void race(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, write_first, NULL);
  usleep(100000);
  result = 2;
  pthread_join(thread, NULL);
}

void raw_exit(void) { syscall(SYS_exit_group, 0); }

void terminate(void) { raise(SIGTERM); }

void serve(void) {
  prctl(PR_SET_NAME, "server");
  puts("ready");
  fflush(stdout);
  pause();
}

static const struct {
  const char *name;
  void (*run)(void);
} steps[] = {
    {"leak-list", leak_list},
    {"leak-twice", leak_twice},
    {"leak-fixed", leak_fixed},
    {"leak-vendor", leak_vendor},
    {"leak-over-budget", leak_over_budget},
    {"overflow", overflow},
    {"shift", shift},
    {"use-after-free", use_after_free},
    {"race", race},
    {"raw-exit", raw_exit},
    {"terminate", terminate},
    {"serve", serve},
};

int main(int argc, char **argv) {
  for (int word = 1; word < argc; word++) {
    for (size_t step = 0; step < sizeof steps / sizeof *steps; step++) {
      if (strcmp(argv[word], steps[step].name) == 0) {
        steps[step].run();
      }
    }
  }
  puts("done");
  return 0;
}
