#include "hooks/descriptors.h"

#include "base/compiler.h"
#include "base/next.h"
#include "base/procfs.h"
#include "leak/logs.h"

#include <errno.h>
#include <limits.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Before 2.34, glibc has neither of these. A program that looks for them at run
 * time finds the probe's there, so those must do the work themselves. */
EXPORT int close_range(unsigned first, unsigned last, int flags);
EXPORT void closefrom(int first);

DECLARE_NEXT(close);
DECLARE_NEXT(dup2);
DECLARE_NEXT(dup3);
DECLARE_NEXT(close_range);
DECLARE_NEXT(closefrom);

void descriptors_prepare(void) {
  RESOLVE_NEXT(close);
  RESOLVE_NEXT(dup2);
  RESOLVE_NEXT(dup3);
}

static void release_if_log(int fd) {
  if (is_log_descriptor(fd)) {
    logs_release();
  }
}

/* A log takes the lowest free number, so only the first few are looked at. */
static void release_logs_between(unsigned first, unsigned last) {
  enum { LIKELY_DESCRIPTORS = 256 };
  for (unsigned fd = first; fd <= last && fd - first < LIKELY_DESCRIPTORS;
       fd++) {
    release_if_log((int)fd);
  }
}

EXPORT int close(int fd) {
  if (is_log_descriptor(fd)) {
    logs_release();
    bool runtime_has_closed_it = !is_log_descriptor(fd);
    if (runtime_has_closed_it) {
      return 0;
    }
  }
  return NEXT(close)(fd);
}

EXPORT int dup2(int from, int to) {
  release_if_log(to);
  return NEXT(dup2)(from, to);
}

EXPORT int dup3(int from, int to, int flags) {
  release_if_log(to);
  return NEXT(dup3)(from, to, flags);
}

int close_range(unsigned first, unsigned last, int flags) {
  /* Older headers lack the number, which is the same on every processor. */
  enum { CLOSE_RANGE_CALL = 436 };
  release_logs_between(first, last);
  if (NEXT(close_range)) {
    return NEXT(close_range)(first, last, flags);
  }
  return (int)syscall(CLOSE_RANGE_CALL, first, last, flags);
}

/* No descriptor lies beyond the process's table of them. */
static void close_each_from(int first) {
  int saved_errno = errno;
  long end = (long)status_number("FDSize");
  if (end <= 0) {
    end = sysconf(_SC_OPEN_MAX);
  }
  for (long fd = first < 0 ? 0 : first; fd < end; fd++) {
    syscall(SYS_close, fd);
  }
  errno = saved_errno;
}

void closefrom(int first) {
  release_logs_between((unsigned)first, UINT_MAX);
  if (NEXT(closefrom)) {
    NEXT(closefrom)(first);
  } else {
    close_each_from(first);
  }
}
