/* dlsym, dlvsym and dlclose. Only the program calls this file, so it has no
 * header.
 *
 * A lookup in a library's own handle would bypass the wrappers, so it is given
 * one. A lookup in the global scope would find a wrapper although the library
 * is not there, so it fails as it would without the shim. */
#include "base/compiler.h"
#include "base/symbols.h"
#include "entries.h"
#include "loader.h"
#include "targets.h"

#include <errno.h>

/* Where the search found the shim's own wrapper, this goes on behind it. */
static void *look_behind_shim(void *handle, const struct function *function,
                              uintptr_t caller) {
  void *target = loader()->next_dlsym(RTLD_NEXT, function->name);
  if (target) {
    return (void *)(entries + index_of(function) * ENTRY_BYTES);
  }
  if (handle == RTLD_DEFAULT && is_defined(function)) {
    target = target_among_dependencies(module_at(caller), function);
  }
  if (target) {
    return bind_entry(function, target);
  }
  /* This fails again, for dlerror's sake. It must not become a tail call, after
   * which the search would start at the program. */
  void *volatile nothing = loader()->next_dlsym(RTLD_NEXT, function->name);
  return nothing;
}

static NOINLINE void *look_up(void *handle, const struct function *function,
                              uintptr_t caller) {
  void *found = loader()->next_dlsym(handle, function->name);
  if (function_exported_at(found)) {
    return look_behind_shim(handle, function, caller);
  }
  /* What the global scope has ahead of the shim is itself a wrapper. */
  return found && handle != RTLD_DEFAULT ? bind_entry(function, found) : found;
}

static NOINLINE bool is_ahead_of_shim(uintptr_t address) {
  const struct link_map *caller = module_around((const void *)address);
  const struct link_map *module = loader()->shim->l_prev;
  while (module && module != caller) {
    module = module->l_prev;
  }
  return module != NULL;
}

/* Other lookups must end in a tail call, because RTLD_NEXT and RTLD_DEFAULT
 * start from the module that the return address is in. */
EXPORT void *dlsym(void *handle, const char *name) {
  const struct function *function = function_named(name);
  uintptr_t caller = (uintptr_t)__builtin_return_address(0);
  if (function && handle != RTLD_NEXT) {
    return look_up(handle, function, caller);
  }
  if (function && is_ahead_of_shim(caller)) {
    return look_behind_shim(handle, function, caller);
  }
  return loader()->next_dlsym(handle, name);
}

/* The wrappers have no version, so this never finds one by itself. */
EXPORT void *dlvsym(void *handle, const char *name, const char *version) {
  const struct function *function = function_named(name);
  if (!function || handle == RTLD_NEXT) {
    return loader()->next_dlvsym(handle, name, version);
  }
  void *found = loader()->next_dlvsym(handle, name, version);
  return found ? bind_entry(function, found) : NULL;
}

EXPORT int dlclose(void *handle) {
  int result = loader()->next_dlclose(handle);
  int saved_errno = errno;
  modules_after_unload();
  targets_after_unload();
  errno = saved_errno;
  return result;
}
