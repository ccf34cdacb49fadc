#include "hooks/profiles.h"

#include "base/compiler.h"
#include "base/environment.h"
#include "base/files.h"
#include "base/record.h"
#include "base/settings.h"
#include "base/symbols.h"
#include "base/text.h"
#include "leak/modules.h"
#include "leak/runtime.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { CACHED_MODULES = 1024 };

/* One module's profile runtime. A function that it lacks is null. */
struct profile_runtime {
  const struct link_map *module;
  /* This tells a new module from an unloaded one whose list entry it reuses. */
  const void *dynamic_section;
  int (*write)(void);
  void (*reset)(void);
  char *(*file_name)(void);
  /* This points at the runtime's own copy of LLVM_PROFILE_FILE. */
  const char *const *name_pattern;
};

static struct profile_runtime cache[CACHED_MODULES];
static size_t modules_at_start;

/* Without coverage, the list of modules to go through is empty. */
static const struct link_map *first_module(void) {
  return settings.coverage ? program_module() : NULL;
}

/* `index` is the module's position in the loader's list. */
static const struct profile_runtime *runtime_of(const struct link_map *module,
                                                size_t index) {
  struct profile_runtime *profile = &cache[index % CACHED_MODULES];
  if (profile->module == module && profile->dynamic_section == module->l_ld) {
    return profile;
  }
  *profile = (struct profile_runtime){.module = module,
                                      .dynamic_section = module->l_ld};
  const struct symbol_request requests[] = {
      {"__llvm_profile_write_file", &profile->write},
      {"__llvm_profile_reset_counters", &profile->reset},
      {"__llvm_profile_get_filename", &profile->file_name},
      {"lprofCurFilename", &profile->name_pattern},
  };
  find_symbols(module, SHT_SYMTAB, requests, COUNT(requests));
  return profile;
}

void profiles_prepare(void) {
  for (const struct link_map *module = program_module(); module;
       module = module->l_next) {
    modules_at_start++;
  }
}

void profiles_after_fork(void) {
  size_t index = 0;
  for (const struct link_map *module = first_module(); module;
       module = module->l_next, index++) {
    const struct profile_runtime *profile = runtime_of(module, index);
    if (profile->reset) {
      profile->reset();
    }
  }
}

void profiles_flush(void) {
  size_t index = 0;
  for (const struct link_map *module = first_module(); module;
       module = module->l_next, index++) {
    const struct profile_runtime *profile = runtime_of(module, index);
    if (!profile->write || profile->write() != 0) {
      record(EVENT_UNFLUSHED, module_path(module));
    } else if (profile->reset) {
      /* If the process goes on, nothing is counted twice. */
      profile->reset();
    }
  }
}

/* A profile that the program has sent outside the log folder is left alone. */
static void rewrite(const struct profile_runtime *profile) {
  if (!profile->write || !profile->file_name) {
    return;
  }
  /* The name is allocated, unless it is empty. */
  char *path = profile->file_name();
  if (!path || !*path) {
    return;
  }
  if (after_prefix(path, settings.folder) &&
      syscall(SYS_unlinkat, AT_FDCWD, path, 0) == 0) {
    profile->write();
  }
  free(path);
}

struct name_patterns {
  size_t count;
  const char *blocks[CACHED_MODULES];
};

/* This is a visitor only so that it runs with the loader's list locked. */
static int collect_name_patterns(struct dl_phdr_info *first, size_t size,
                                 void *result) {
  (void)first;
  (void)size;
  struct name_patterns *patterns = result;
  size_t index = 0;
  for (const struct link_map *module = program_module(); module;
       module = module->l_next, index++) {
    if (index < modules_at_start || patterns->count == CACHED_MODULES) {
      continue;
    }
    const struct profile_runtime *profile = runtime_of(module, index);
    if (profile->name_pattern) {
      patterns->blocks[patterns->count++] = *profile->name_pattern;
    }
  }
  return 1;
}

/* The runtime is called only after the loader's lock is released, because a
 * leak check takes the two in the other order. */
void profiles_before_unload(void) {
  if (!runtime.ignore_block || !environment_get(environ, "LLVM_PROFILE_FILE")) {
    return;
  }
  struct name_patterns *patterns = map_memory(sizeof *patterns);
  if (!patterns) {
    return;
  }
  modules_visit(collect_name_patterns, patterns);
  for (size_t i = 0; i < patterns->count; i++) {
    runtime.ignore_block(patterns->blocks[i]);
  }
  syscall(SYS_munmap, patterns, sizeof *patterns);
}

void profiles_rewrite_late_ones(void) {
  size_t index = 0;
  for (const struct link_map *module = first_module(); module;
       module = module->l_next, index++) {
    if (index >= modules_at_start) {
      rewrite(runtime_of(module, index));
    }
  }
}
