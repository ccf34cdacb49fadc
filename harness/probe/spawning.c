/* Before clang's runtimes start a symbolizer, they close every descriptor up to
 * the limit, one call each. In a container that is often a million. */
#include "probe.h"

DECLARE_NEXT(sysconf);

EXPORT long sysconf(int name) {
  /* The kernel's table ends soon after the highest open descriptor. */
  long table_size = name == _SC_OPEN_MAX && is_child_of_check()
                        ? (long)status_number("FDSize")
                        : 0;
  return table_size ? table_size : NEXT(sysconf)(name);
}

void spawning_prepare(void) { (void)NEXT(sysconf); }
