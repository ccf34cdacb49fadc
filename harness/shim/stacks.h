/* Takes the stack of a tracked call. It follows the unwind tables, so the stack
 * is whole without frame pointers. What the tables say of a return address is
 * read once, which makes it about as fast as following frame pointers. */
#pragma once

#include "entries.h"
#include "frame_rule.h"
#include "modules.h"

/* All that is known of one return address. */
struct place {
  struct place *next;
  uintptr_t address;
  /* This is null for code in no module, such as a JIT's. */
  struct module *module;
  struct frame_rule rule;
};

enum { MAX_FRAMES = 128 };

struct stack {
  size_t depth;
  const struct place *frames[MAX_FRAMES];
};

/* Returns null if there is no memory. */
const struct place *place_at(uintptr_t return_address);

/* `caller` is the place of the call's own return address. */
void take_stack(const struct call *call, const struct place *caller,
                struct stack *stack);

/* Whether the call that returns to `place` named its function. Otherwise it
 * went through a pointer, as that of a callback does. */
bool is_call_by_name(const struct place *place);
