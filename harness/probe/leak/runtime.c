#include "leak/runtime.h"

#include "base/compiler.h"
#include "base/symbols.h"
#include "base/text.h"

#include <stdlib.h>

/* The addresses of these tell which module the loader has bound them to. */
#define WEAK __attribute__((weak, visibility("default")))
extern int __lsan_do_recoverable_leak_check(void) WEAK;
extern void __tsan_init(void) WEAK;
extern void __sanitizer_set_report_path(const char *) WEAK;
extern const char *__lsan_default_suppressions(void) WEAK;
extern int __asan_option_detect_stack_use_after_return WEAK;

struct runtime runtime;

/* Leaves `runtime` empty unless `module` turns out to hold one. */
static void find_entry_points(const struct link_map *module, uint32_t table) {
  const struct symbol_request requests[] = {
      {"__asan_init", &runtime.asan_init},
      {"__lsan_init", &runtime.lsan_init},
      {"__tsan_init", &runtime.tsan_init},
      {"__ubsan_handle_add_overflow", &runtime.ubsan_handler},
      {"__lsan_do_recoverable_leak_check", &runtime.check_leaks},
      {"__lsan_register_root_region", &runtime.add_root_region},
      {"__lsan_ignore_object", &runtime.ignore_block},
      {"__lsan_disable", &runtime.disable},
      {"__lsan_enable", &runtime.enable},
      {"__lsan_default_suppressions", &runtime.built_in_rules},
      {"__asan_option_detect_stack_use_after_return",
       &runtime.detects_use_after_return},
      {"__sanitizer_get_ownership", &runtime.owns},
      {"__sanitizer_set_report_path", &runtime.set_report_path},
      {"__sanitizer_set_report_fd", &runtime.set_report_fd},
      {"__sanitizer_get_report_path", &runtime.get_report_path},
      {"__sanitizer_set_death_callback", &runtime.set_death_callback},
  };
  find_symbols(module, table, requests, COUNT(requests));
  if (runtime.set_report_path && runtime.set_report_fd) {
    runtime.module = module;
  } else {
    runtime = (struct runtime){0};
  }
}

static bool program_exports(const char *name) {
  uintptr_t address = 0;
  struct symbol_request request = {name, &address};
  find_symbols(program_module(), SHT_DYNSYM, &request, 1);
  return address != 0;
}

bool program_has_own_allocator(void) {
  return module_around(malloc) == program_module() && program_exports("malloc");
}

void runtime_find(void) {
  const struct link_map *module =
      module_around(__lsan_do_recoverable_leak_check);
  if (!module) {
    module = module_around(__tsan_init);
  }
  if (module) {
    find_entry_points(module, SHT_DYNSYM);
  } else if (program_has_own_allocator()) {
    /* A runtime that gcc linked statically does not export its entry points. */
    find_entry_points(program_module(), SHT_SYMTAB);
  }

  /* UBSan on its own has only the entry points that all runtimes share. */
  if (!runtime.module) {
    module = module_around(__sanitizer_set_report_path);
    if (module) {
      find_entry_points(module, SHT_DYNSYM);
    }
  }

  /* The program may hold a copy of the variable, which is then the real one. */
  if (&__asan_option_detect_stack_use_after_return) {
    runtime.detects_use_after_return =
        &__asan_option_detect_stack_use_after_return;
  }
  /* The runtime calls the definition that the loader chose, whoever has it. */
  if (__lsan_default_suppressions) {
    runtime.built_in_rules = __lsan_default_suppressions;
  }
}

const char *runtime_built_in_rules(void) {
  const char *rules = runtime.built_in_rules ? runtime.built_in_rules() : NULL;
  return rules ? rules : "";
}

bool runtime_has_leak_rules(void) {
  return settings.runtime_has_leak_rules || *runtime_built_in_rules();
}

enum event runtime_event(void) {
  if (runtime.asan_init) {
    return EVENT_ASAN;
  }
  if (runtime.tsan_init) {
    return EVENT_TSAN;
  }
  if (runtime.check_leaks) {
    return EVENT_LSAN;
  }
  return EVENT_UBSAN;
}

bool is_runtime_name(const char *path, size_t length) {
  const char *name = path;
  for (size_t i = 0; i < length; i++) {
    if (path[i] == '/') {
      name = path + i + 1;
    }
  }
  return after_prefix(name, "libasan.so") || after_prefix(name, "liblsan.so") ||
         after_prefix(name, "libtsan.so") || after_prefix(name, "libclang_rt.");
}

static int count_shared_runtimes(void) {
  int count = 0;
  for (const struct link_map *module = program_module(); module;
       module = module->l_next) {
    if (is_runtime_name(module->l_name, length_of(module->l_name))) {
      count++;
    }
  }
  return count;
}

/* A runtime that gcc linked statically exports little but its allocator, and a
 * program may also have a malloc of its own making. */
static bool program_holds_runtime(void) {
  uintptr_t entry_point = 0;
  struct symbol_request request = {"__sanitizer_set_report_path", &entry_point};
  if (program_has_own_allocator()) {
    find_symbols(program_module(), SHT_SYMTAB, &request, 1);
  }
  return entry_point ||
         module_around(__sanitizer_set_report_path) == program_module();
}

bool runtimes_are_mixed(void) {
  int shared = count_shared_runtimes();
  return shared > 1 || (shared == 1 && program_holds_runtime());
}

bool runtime_is_shadowed(void) {
  if (!runtime.owns || runtime.module == program_module()) {
    return false;
  }
  return module_around(malloc) != runtime.module &&
         !program_has_own_allocator();
}
