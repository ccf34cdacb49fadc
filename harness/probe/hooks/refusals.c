#include "hooks/refusals.h"

#include "base/compiler.h"
#include "base/next.h"
#include "leak/symbolizer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <unistd.h>

DECLARE_NEXT(open);
DECLARE_NEXT(pipe);

void refusals_prepare(void) {
  RESOLVE_NEXT(open);
  RESOLVE_NEXT(pipe);
}

static bool takes_mode(int flags) {
  return (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE;
}

EXPORT int open(const char *path, int flags, ...) {
  if (symbolizer_is_refused()) {
    errno = ENOENT;
    return -1;
  }
  mode_t mode = 0;
  if (takes_mode(flags)) {
    va_list arguments;
    va_start(arguments, flags);
    mode = va_arg(arguments, mode_t);
    va_end(arguments);
  }
  return NEXT(open)(path, flags, mode);
}

EXPORT int pipe(int ends[2]) {
  if (symbolizer_is_refused()) {
    errno = EMFILE;
    return -1;
  }
  return NEXT(pipe)(ends);
}
