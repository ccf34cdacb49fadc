#include "hooks/fibers.h"

#include "base/compiler.h"
#include "base/next.h"
#include "base/record.h"
#include "base/settings.h"
#include "leak/wipe.h"

#include <stdatomic.h>
#include <ucontext.h>

DECLARE_NEXT(swapcontext);
DECLARE_NEXT(setcontext);

static _Atomic bool is_recorded;

void fibers_prepare(void) {
  RESOLVE_NEXT(swapcontext);
  RESOLVE_NEXT(setcontext);
}

void fibers_after_fork(void) { is_recorded = false; }

static void before_switch(void) {
  wipe_note_switch();
  if (settings.active && !is_recorded && !atomic_exchange(&is_recorded, true)) {
    record(EVENT_FIBER, "");
  }
}

EXPORT int swapcontext(ucontext_t *restrict from,
                       const ucontext_t *restrict to) {
  before_switch();
  return NEXT(swapcontext)(from, to);
}

EXPORT int setcontext(const ucontext_t *to) {
  before_switch();
  return NEXT(setcontext)(to);
}
