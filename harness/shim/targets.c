#include "targets.h"

#include "entries.h"
#include "list.h"
#include "live.h"
#include "loader.h"

#include <stdatomic.h>

/* A function has a bound entry for each library that defines it. */
enum { BINDINGS_PER_FUNCTION = 6 };
_Static_assert(BINDINGS_PER_FUNCTION *FUNCTION_COUNT <= BOUND_ENTRIES,
               "the table needs more BOUND_ENTRIES");

static void *_Atomic bound_targets[FUNCTION_COUNT][BINDINGS_PER_FUNCTION];
static _Atomic bool has_bindings;

struct definitions {
  const char *name;
  void *first;
  size_t count;
};

static void count_definitions(void *data) {
  struct definitions *found = data;
  for (const struct link_map *module = loader()->shim->l_next; module;
       module = module->l_next) {
    void *address = export_of(module, found->name);
    if (address && found->count++ == 0) {
      found->first = address;
    }
  }
}

static struct definitions definitions_of(const struct function *function) {
  struct definitions found = {function->name, NULL, 0};
  with_modules_held(count_definitions, &found);
  return found;
}

bool is_defined(const struct function *function) {
  return definitions_of(function).count > 0;
}

void *target_among_dependencies(const struct module *caller,
                                const struct function *function) {
  if (!caller || !*caller->path) {
    return NULL;
  }
  void *library = loader()->dlopen(caller->path, RTLD_LAZY | RTLD_NOLOAD);
  if (!library) {
    return NULL;
  }
  void *target = loader()->dlsym(library, function->name);
  loader()->dlclose(library);
  return function_exported_at(target) ? NULL : target;
}

/* The loader is asked only if there is a choice, since that changes what
 * dlerror says. It looks in the global scope first, and then in the caller's
 * own. */
static void *find_target(const struct module *caller,
                         const struct function *function) {
  struct definitions found = definitions_of(function);
  if (found.count < 2) {
    return found.first;
  }
  void *target = loader()->dlsym(RTLD_NEXT, function->name);
  if (!target) {
    target = target_among_dependencies(caller, function);
  }
  return target ? target : found.first;
}

void *target_for(struct module *caller, const struct function *function) {
  void *target = caller ? caller->targets[index_of(function)] : NULL;
  if (!target) {
    target = find_target(caller, function);
    if (caller) {
      caller->targets[index_of(function)] = target;
    }
  }
  return target;
}

static size_t entry_at(const void *address) {
  return ((uintptr_t)address - (uintptr_t)entries) / ENTRY_BYTES;
}

const struct function *function_exported_at(const void *address) {
  size_t entry = entry_at(address);
  return entry < FUNCTION_COUNT ? &functions[entry] : NULL;
}

void *bind_entry(const struct function *function, void *target) {
  if (entry_at(target) < FUNCTION_COUNT + BOUND_ENTRIES) {
    return target;
  }
  has_bindings = true;
  size_t index = index_of(function);
  for (size_t i = 0; i < BINDINGS_PER_FUNCTION; i++) {
    void *known = NULL;
    if (atomic_compare_exchange_strong(&bound_targets[index][i], &known,
                                       target) ||
        known == target) {
      size_t entry = FUNCTION_COUNT + index * BINDINGS_PER_FUNCTION + i;
      return (void *)(entries + entry * ENTRY_BYTES);
    }
  }
  live_note_loss();
  list_is_owed();
  return target;
}

struct binding binding_of(unsigned entry) {
  size_t index = (entry - FUNCTION_COUNT) / BINDINGS_PER_FUNCTION;
  size_t choice = (entry - FUNCTION_COUNT) % BINDINGS_PER_FUNCTION;
  return (struct binding){&functions[index], bound_targets[index][choice]};
}

static void forget_unloaded_bindings(void *unused) {
  (void)unused;
  for (size_t index = 0; index < FUNCTION_COUNT; index++) {
    for (size_t i = 0; i < BINDINGS_PER_FUNCTION; i++) {
      void *target = bound_targets[index][i];
      if (target && !module_at((uintptr_t)target)) {
        bound_targets[index][i] = NULL;
      }
    }
  }
}

void targets_after_unload(void) {
  if (has_bindings) {
    with_modules_held(forget_unloaded_bindings, NULL);
  }
}
