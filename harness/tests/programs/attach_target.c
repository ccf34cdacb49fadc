/* Launches kernels on the stand-in until a signal kills it. The main thread
 * only waits, so an attacher may borrow it at any time. */
#include <glob.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "../../../suites/workloads/standin/standin.h"

/* A thread that is still starting may hold a lock that a forked child would
 * never get. The probe's thread takes its name once it is past that. */
static int has_starting_thread(void) {
  glob_t names;
  glob("/proc/self/task/*/comm", 0, NULL, &names);
  size_t like_main = 0;
  for (size_t i = 0; i < names.gl_pathc; i++) {
    char name[32] = "";
    FILE *file = fopen(names.gl_pathv[i], "r");
    like_main += fgets(name, sizeof name, file) && !strcmp(name, "target\n");
    fclose(file);
  }
  globfree(&names);
  return like_main > 1;
}

static void kernel(size_t index, void *arguments) {
  (void)index;
  (void)arguments;
}

static void *serve(void *unused) {
  usleep(20000);
  puts("ready");
  fflush(stdout);
  for (;;) {
    standin_launch("kernel", kernel, 1, NULL);
    usleep(1000);
  }
  return unused;
}

__attribute__((noinline)) void interrupted_work(void) {
  pthread_t server;
  pthread_create(&server, NULL, serve, NULL);
  pthread_join(server, NULL);
}

int main(void) {
  if (has_starting_thread()) {
    return 70;
  }
  standin_init();
  interrupted_work();
}
