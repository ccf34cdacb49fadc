#include "hooks/loader.h"

#include "base/compiler.h"
#include "base/next.h"
#include "base/process.h"
#include "base/symbols.h"
#include "hooks/borrowed.h"
#include "hooks/profiles.h"
#include "leak/ghosts.h"
#include "leak/modules.h"
#include "leak/runtime.h"

DECLARE_NEXT(dlopen);
DECLARE_NEXT(dlclose);

void loader_prepare(void) {
  RESOLVE_NEXT(dlopen);
  RESOLVE_NEXT(dlclose);
}

/* This must end in a tail call, because dlopen searches the RUNPATH of the
 * module that its return address is in. */
EXPORT void *dlopen(const char *name, int flags) {
  record_dlopen(name, flags);
  /* The first attach loads the SDK, before it runs any of its code. */
  borrowed_unblock_faults();
  return NEXT(dlopen)(name, flags);
}

EXPORT int dlclose(void *handle) {
  struct module_list *loaded_before = NULL;
  if (settings.active) {
    record_modules();
    if (runtime.check_leaks) {
      profiles_before_unload();
      loaded_before = ghosts_before_unload();
    }
  }
  if (!loaded_before) {
    return NEXT(dlclose)(handle);
  }
  int result = NEXT(dlclose)(handle);
  ghosts_after_unload(loaded_before);
  return result;
}

/* This is a visitor only so that it runs with the loader's list locked, while
 * no other thread can free an entry. */
static int is_in_runtime(struct dl_phdr_info *first, size_t size,
                         void *address) {
  (void)first;
  (void)size;
  return module_around(address) == runtime.module ? 1 : -1;
}

/* A static runtime's callbacks cannot be told from the program's, so it is only
 * recognized during a check. */
static bool is_asked_by_runtime(module_visitor *visit) {
  if (this_thread_is_checking()) {
    return true;
  }
  return runtime.module != program_module() &&
         modules_visit(is_in_runtime, visit) > 0;
}

EXPORT int dl_iterate_phdr(module_visitor *visit, void *data) {
  if (!ghosts_may_exist()) {
    return modules_visit(visit, data);
  }
  int result = modules_visit(visit, data);
  if (result == 0 && is_asked_by_runtime(visit)) {
    return ghosts_visit(visit, data);
  }
  return result;
}
