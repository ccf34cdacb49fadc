#include "hooks/reports.h"

#include "base/compiler.h"
#include "base/disk_space.h"
#include "base/next.h"
#include "base/process.h"
#include "base/record.h"
#include "base/symbols.h"
#include "hooks/profiles.h"
#include "leak/logs.h"
#include "leak/modules.h"
#include "leak/runtime.h"
#include "leak/setup.h"
#include "leak/trials.h"

#include <errno.h>

static void on_death(void) {
  confirm_disk_space();
  if (in_own_process()) {
    record_modules();
    logs_notice_diversion();
  }
  record(EVENT_DIED, "");
  if (in_own_process()) {
    profiles_flush();
  }
}

void reports_prepare(void) {
  logs_prepare(on_death);
  if (runtime.module) {
    setup_record();
    trials_run();
  }
}

EXPORT void __ubsan_on_report(void);
DECLARE_NEXT(__ubsan_on_report);

/* UBSan calls this before it prints. That covers reports from constructors,
 * which precede reports_prepare, and from libraries that are loaded late. */
void __ubsan_on_report(void) {
  int saved_errno = errno;
  if (settings.active) {
    logs_before_ubsan_report(module_around(__builtin_return_address(0)),
                             on_death);
    confirm_disk_space();
  }
  if (NEXT(__ubsan_on_report)) {
    NEXT(__ubsan_on_report)();
  }
  errno = saved_errno;
}
