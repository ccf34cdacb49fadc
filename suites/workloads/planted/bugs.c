/* Bugs, planted on purpose. usage: bugs NAME */
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

struct record {
  char kernel[56];
  long duration;
};

static struct record *new_record(const char *kernel) {
  struct record *record = calloc(1, sizeof *record);
  strncpy(record->kernel, kernel, sizeof record->kernel - 1);
  return record;
}

static void forget_records(void) {
  for (int i = 0; i < 3; i++)
    puts(new_record("transpose")->kernel);
  fflush(stdout);
}

static void read_flushed_record(void) {
  struct record *volatile record = new_record("transpose");
  free(record);
  printf("%ld\n", record->duration);
}

static void sum_durations(void) {
  volatile int total = INT_MAX;
  printf("%d\n", total + getpid());
}

static long dispatches;

static void *count_dispatch(void *unused) {
  dispatches++;
  return unused;
}

static void count_on_two_threads(void) {
  pthread_t other;
  pthread_create(&other, NULL, count_dispatch, NULL);
  usleep(50000);
  count_dispatch(NULL);
  pthread_join(other, NULL);
}

int main(int argc, char **argv) {
  const char *bug = argc > 1 ? argv[1] : "none";
  if (!strncmp(bug, "leak", 4))
    forget_records();
  if (!strcmp(bug, "leak-then-_exit"))
    _exit(0);
  if (!strcmp(bug, "use-after-free"))
    read_flushed_record();
  if (!strcmp(bug, "overflow"))
    sum_durations();
  if (!strcmp(bug, "race"))
    count_on_two_threads();
  if (!strcmp(bug, "raw-exit"))
    syscall(SYS_exit_group, 0);
  return 0;
}
