#include "leak/symbolizer.h"

#include "base/process.h"
#include "leak/runtime.h"

static _Atomic bool is_forgone;

void symbolizer_forgo(void) { is_forgone = !runtime_has_leak_rules(); }

bool symbolizer_is_refused(void) {
  return is_forgone && this_thread_is_checking();
}
