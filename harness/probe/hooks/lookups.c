/* dlsym, through which the SDK finds a tool's entry points, and a runtime the
 * functions that it intercepts. Only the program calls this file, so it has no
 * header. */
#include "base/compiler.h"
#include "base/settings.h"
#include "base/symbols.h"
#include "base/text.h"
#include "hooks/throws.h"
#include "hooks/tool_hooks.h"

#include <dlfcn.h>

/* NEXT cannot find this one, since it calls dlsym. */
static __typeof__(dlsym) *next_dlsym;

static NOINLINE void find_next_dlsym(void) {
  const struct symbol_request request = {"dlsym", &next_dlsym};
  const struct link_map *module = module_around(&next_dlsym)->l_next;
  for (; module && !next_dlsym; module = module->l_next) {
    find_symbols(module, SHT_DYNSYM, &request, 1);
  }
}

/* This must end in a tail call, because RTLD_NEXT and RTLD_DEFAULT start from
 * the module that the return address is in. What RTLD_DEFAULT finds from here
 * is in the global scope, and so comes first for every caller. */
EXPORT void *dlsym(void *handle, const char *name) {
  if (!next_dlsym) {
    find_next_dlsym();
  }
  void *thrower = handle == RTLD_NEXT
                      ? late_thrower_for(name, __builtin_return_address(0))
                      : NULL;
  if (thrower) {
    return thrower;
  }
  if (is_attach_test() && handle != RTLD_NEXT &&
      same_text(name, "rocprofiler_configure_attach")) {
    void *entry_point = next_dlsym(handle, name);
    if (entry_point) {
      return watch_tool_hooks(entry_point);
    }
  }
  return next_dlsym(handle, name);
}
