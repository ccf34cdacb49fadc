#include "hooks/early.h"

#include "base/symbols.h"

#include <sys/auxv.h>

/* Until main is called, this points at the kernel's count of arguments. */
extern void *__libc_stack_end;

static bool asks_for_first_place(const struct link_map *module) {
  for (const ElfW(Dyn) *entry = module->l_ld; entry && entry->d_tag != DT_NULL;
       entry++) {
    if (entry->d_tag == DT_FLAGS_1) {
      return entry->d_un.d_val & DF_1_INITFIRST;
    }
  }
  return false;
}

bool first_place_is_contested(void) {
  for (const struct link_map *module = program_module(); module;
       module = module->l_next) {
    if (module->l_ld != _DYNAMIC && asks_for_first_place(module)) {
      return true;
    }
  }
  return false;
}

bool find_arguments_early(struct arguments *found) {
  /* A program's own copy of the variable is still empty, and its own getauxval
   * cannot run yet. A loader that was started as a command has no base, and has
   * yet to take its own arguments away. */
  if (!__libc_stack_end || module_around(getauxval) == program_module() ||
      !getauxval(AT_BASE)) {
    return false;
  }
  long *count = __libc_stack_end;
  found->argv = (char **)(count + 1);
  found->envp = found->argv + *count + 1;
  return true;
}
