/* Work that a copy of the process does on its behalf. Not fork(): the program's
 * atfork and SIGCHLD handlers are not to notice. */
#include "probe.h"

#include <signal.h>
#include <sys/wait.h>

/* MADV_DONTFORK and MADV_WIPEONFORK, with which drivers protect pinned buffers.
 * True if that cannot be told. */
static bool withholds_memory(void) {
  enum { OVERLAP = 200 }; /* longer than a line of flags */
  char chunk[2048];
  size_t kept = 0;
  long length = -1;
  bool found = false;
  int fd = open_file("/proc/self/smaps", O_RDONLY);
  while (!found && (length = syscall(SYS_read, fd, chunk + kept,
                                     sizeof chunk - kept)) > 0) {
    const char *end = chunk + kept + length, *line = chunk, *line_end;
    while (!found && (line = find_text(line, end, "VmFlags:")) &&
           (line_end = find_text(line, end, "\n"))) {
      found = find_text(line, line_end, " dc ") ||
              find_text(line, line_end, " wf ");
      line = line_end;
    }
    kept = (size_t)(end - chunk) < OVERLAP ? (size_t)(end - chunk) : OVERLAP;
    for (size_t i = 0; i < kept; i++)
      chunk[i] = (end - kept)[i];
  }
  close_file(fd);
  return found || length < 0;
}

/* Whether a leak check would see the same in a copy. Another thread might also
 * hold the allocator's locks. */
NOINLINE bool copy_would_be_whole(void) {
  return threads_are_absent() && status_number("Threads") == 1 &&
         !withholds_memory();
}

/* Returns whether `run` returned true. With `milliseconds`, a copy that takes
 * longer is killed. */
bool run_in_copy(bool (*run)(void *), void *argument, int milliseconds) {
  int status = -1;
  long child = syscall(SYS_clone, 0L, 0L, 0L, 0L, 0L), ended = 0;
  if (child == 0)
    syscall(SYS_exit_group, !run(argument));
  if (child < 0)
    return false;
  for (int waited = 0;
       waited < milliseconds &&
       !(ended = syscall(SYS_wait4, child, &status, __WALL | WNOHANG, NULL));
       waited++)
    syscall(SYS_nanosleep, &(struct timespec){0, 1000000}, NULL);
  if (milliseconds && !ended)
    syscall(SYS_kill, child, SIGKILL);
  while (!ended && syscall(SYS_wait4, child, &status, __WALL, NULL) < 0 &&
         errno == EINTR) {
  }
  return status == 0;
}
