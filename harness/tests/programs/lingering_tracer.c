/* An attacher whose child goes on tracing the target's newest thread after the
 * attacher itself has gone.
 *
 * usage: lingering_tracer PID MILLISECONDS */
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <unistd.h>

/* Returns the id of the process's newest thread, or 0 if it has none. */
static int newest_thread(const char *pid) {
  char pattern[64];
  snprintf(pattern, sizeof pattern, "/proc/%s/task/*", pid);
  /* Unsorted, the threads are listed in the order in which they began. */
  glob_t tasks;
  int thread = 0;
  if (glob(pattern, GLOB_NOSORT, NULL, &tasks) == 0) {
    sscanf(tasks.gl_pathv[tasks.gl_pathc - 1], "/proc/%*d/task/%d", &thread);
  }
  return thread;
}

int main(int argc, char **argv) {
  int seized[2];
  if (argc != 3 || pipe(seized) != 0) {
    return 2;
  }
  int thread = newest_thread(argv[1]);
  if (thread == 0) {
    return 2;
  }

  if (fork() != 0) {
    /* The parent leaves as soon as the child says that it holds the thread. */
    char byte;
    close(seized[1]);
    return read(seized[0], &byte, 1) != 1;
  }
  if (ptrace(PTRACE_SEIZE, thread, NULL, NULL) != 0 ||
      write(seized[1], "", 1) != 1) {
    perror("ptrace");
    return 1;
  }
  usleep(1000 * (useconds_t)atoi(argv[2]));
  return 0;
}
