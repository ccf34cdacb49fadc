/* Finds the real function behind a wrapper. */
#pragma once

#include "modules.h"

#include <stdbool.h>

/* A function of the table, and one library's definition of it. */
struct binding {
  const struct function *function;
  void *target;
};

/* Returns what a call from `caller`, which may be null, would reach without the
 * shim. It is null if no library defines the function. */
void *target_for(struct module *caller, const struct function *function);

/* Returns what the library `caller` or one of its dependencies defines. */
void *target_among_dependencies(const struct module *caller,
                                const struct function *function);

/* Whether any library behind the shim defines the function. */
bool is_defined(const struct function *function);

/* Returns the function whose exported wrapper lies at `address`, or null. */
const struct function *function_exported_at(const void *address);

/* Returns a wrapper that calls `target`, for a lookup to give out instead. */
void *bind_entry(const struct function *function, void *target);

/* `entry` is the number of one that `bind_entry` returned. */
struct binding binding_of(unsigned entry);

/* Frees the bound entries whose library has gone. */
void targets_after_unload(void);
