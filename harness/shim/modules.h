/* The modules that lie in the stacks of tracked calls. A record outlives its
 * module, so that a frame keeps its name after dlclose. */
#pragma once

#include "functions.h"

#include <link.h>
#include <stdbool.h>

struct module {
  struct module *next;
  const struct link_map *map;
  uintptr_t base;
  /* This is the index of its unwind tables, or null. */
  const unsigned char *unwind_index;
  /* It is HIP, HSA, comgr, hiprtc or the shim, whose calls do not count. */
  bool is_runtime;
  /* It holds an ASan runtime. AMD's wraps some HSA functions itself. */
  bool has_asan;
  _Atomic bool is_unloaded;
  /* The review after an unload has met it in the loader's list. */
  bool is_confirmed;
  /* These are the functions that its calls would reach without the shim. */
  void *_Atomic targets[FUNCTION_COUNT];
  /* This is empty for the program. */
  char path[];
};

/* Returns null if no module holds `address`, or if there is no memory. */
struct module *module_at(uintptr_t address);

/* Notes which modules have gone, and forgets all targets. */
void modules_after_unload(void);
