/* Writes LLVM profiles on the endings where their runtime does not. Every
 * instrumented module has a runtime of its own, which only its symbol table
 * shows. */
#include "probe.h"

#include <stdlib.h>

enum { MAX_MODULES = 1024 };

struct profile_runtime {
  const struct link_map *module;
  const void
      *dynamic_section; /* an unloaded module's list entry may be reused */
  int (*write)(void);
  void (*reset)(void);
  char *(*file_name)(void);
};

static struct profile_runtime known[MAX_MODULES];
static size_t modules_at_start;

static const struct profile_runtime *runtime_of(const struct link_map *module,
                                                size_t position) {
  struct profile_runtime *found = &known[position % MAX_MODULES];
  if (found->module == module && found->dynamic_section == module->l_ld)
    return found;
  *found = (struct profile_runtime){.module = module,
                                    .dynamic_section = module->l_ld};
  const struct symbol_request requests[] = {
      {"__llvm_profile_write_file", &found->write},
      {"__llvm_profile_reset_counters", &found->reset},
      {"__llvm_profile_get_filename", &found->file_name},
  };
  find_symbols(module, SHT_SYMTAB, requests, COUNT(requests));
  return found;
}

#define FOR_EACH_MODULE(module, position)                                      \
  size_t position = 0;                                                         \
  for (const struct link_map *module = _r_debug.r_map;                         \
       settings.coverage && module; module = module->l_next, position++)

void profiles_prepare(void) {
  FOR_EACH_MODULE(module, position) modules_at_start = position + 1;
}

/* The parent writes what was counted so far. */
void profiles_reset_after_fork(void) {
  FOR_EACH_MODULE(module, position) {
    const struct profile_runtime *profile = runtime_of(module, position);
    if (profile->reset)
      profile->reset();
  }
}

void profiles_flush(void) {
  FOR_EACH_MODULE(module, position) {
    const struct profile_runtime *profile = runtime_of(module, position);
    if (!profile->write || profile->write() != 0)
      record("unflushed", module_path(module));
    else if (profile->reset)
      profile->reset(); /* should the process go on, nothing counts twice */
  }
}

/* A library that was loaded late wrote its profile before the exit handlers
 * that were registered earlier, such as the one in which the SDK finalizes
 * tools. Its counters still hold the whole. */
void profiles_rewrite_late_ones(void) {
  FOR_EACH_MODULE(module, position) {
    const struct profile_runtime *profile =
        position >= modules_at_start ? runtime_of(module, position) : NULL;
    char *name = profile && profile->write && profile->file_name
                     ? profile->file_name()
                     : NULL;
    if (!name || !*name)
      continue;
    if (after_prefix(name, settings.folder) &&
        syscall(SYS_unlinkat, AT_FDCWD, name, 0) == 0)
      profile->write();
    free(name);
  }
}
