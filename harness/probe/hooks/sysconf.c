#include "hooks/sysconf.h"

#include "base/compiler.h"
#include "base/next.h"
#include "base/process.h"
#include "base/procfs.h"

#include <unistd.h>

DECLARE_NEXT(sysconf);

void sysconf_prepare(void) { RESOLVE_NEXT(sysconf); }

EXPORT long sysconf(int name) {
  if (name == _SC_OPEN_MAX && is_child_of_check()) {
    /* The kernel's table ends soon after the highest open descriptor. */
    long table_size = (long)status_number("FDSize");
    if (table_size) {
      return table_size;
    }
  }
  return NEXT(sysconf)(name);
}
