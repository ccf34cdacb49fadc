/* Tries to trace a child, for ptrace_on_x86_64.sh. A sibling would ask for too
 * much: under Yama's scope 1, harness has the target admit its attacher. */
#include <signal.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

enum { REFUSED = 77 };

int main(void) {
  const pid_t child = fork();
  if (child < 0)
    return EXIT_FAILURE;
  while (child == 0)
    pause();
  const long error = ptrace(PTRACE_SEIZE, child, NULL, NULL);
  kill(child, SIGKILL);
  waitpid(child, NULL, 0);
  return error ? REFUSED : EXIT_SUCCESS;
}
