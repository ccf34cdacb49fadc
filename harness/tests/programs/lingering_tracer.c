/* An attacher whose child goes on holding the target's newest thread after it
 * has gone itself. usage: lingering_tracer PID MILLISECONDS */
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <unistd.h>

int main(int argc, char **argv) {
  char pattern[64], byte;
  glob_t tasks;
  int newest = 0, seized[2];
  snprintf(pattern, sizeof pattern, "/proc/%s/task/*", argv[1]);
  if (argc != 3 || glob(pattern, GLOB_NOSORT, NULL, &tasks) || pipe(seized))
    return 2;
  sscanf(tasks.gl_pathv[tasks.gl_pathc - 1], "/proc/%*d/task/%d", &newest);
  if (fork())
    return close(seized[1]), read(seized[0], &byte, 1) != 1;
  if (ptrace(PTRACE_SEIZE, newest, NULL, NULL) || write(seized[1], "", 1) != 1)
    return perror("ptrace"), 1;
  usleep(1000 * (useconds_t)atoi(argv[2]));
  return 0;
}
