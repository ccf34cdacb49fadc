/* Which sanitizer runtime this process has, and its entry points. */
#include "probe.h"

#include <stdlib.h>

/* Only their addresses are used: they tell which module the loader bound them
 * to. */
#define WEAK __attribute__((weak, visibility("default")))
extern int __lsan_do_recoverable_leak_check(void) WEAK;
extern void __tsan_init(void) WEAK;
extern void __sanitizer_set_report_path(const char *) WEAK;
extern const char *__lsan_default_suppressions(void) WEAK;

struct runtime runtime;

static void find_entry_points(const struct link_map *module, uint32_t table) {
  const struct symbol_request requests[] = {
      {"__asan_init", &runtime.asan_init},
      {"__lsan_init", &runtime.lsan_init},
      {"__tsan_init", &runtime.tsan_init},
      {"__lsan_do_recoverable_leak_check", &runtime.check_leaks},
      {"__lsan_register_root_region", &runtime.add_root_region},
      {"__lsan_disable", &runtime.disable},
      {"__lsan_enable", &runtime.enable},
      {"__lsan_default_suppressions", &runtime.built_in_rules},
      {"__sanitizer_get_ownership", &runtime.owns},
      {"__sanitizer_set_report_path", &runtime.set_report_path},
      {"__sanitizer_set_report_fd", &runtime.set_report_fd},
      {"__sanitizer_get_report_path", &runtime.get_report_path},
      {"__sanitizer_set_death_callback", &runtime.set_death_callback},
      {"__sanitizer_symbolize_pc", &runtime.symbolize},
  };
  find_symbols(module, table, requests, COUNT(requests));
  if (runtime.set_report_path && runtime.set_report_fd)
    runtime.module = module;
  else
    runtime = (struct runtime){0};
}

static bool program_defines(const char *name) {
  uintptr_t address = 0;
  find_symbols(_r_debug.r_map, SHT_DYNSYM,
               &(struct symbol_request){name, &address}, 1);
  return address != 0;
}

bool program_has_own_allocator(void) {
  return module_around(malloc) == _r_debug.r_map && program_defines("malloc");
}

void runtime_find(void) {
  const struct link_map *module =
      module_around(__lsan_do_recoverable_leak_check);
  if (!module)
    module = module_around(__tsan_init);
  if (module)
    find_entry_points(module, SHT_DYNSYM);
  else if (program_has_own_allocator())
    find_entry_points(_r_debug.r_map, SHT_SYMTAB);
  if (!runtime.module && (module = module_around(__sanitizer_set_report_path)))
    find_entry_points(module, SHT_DYNSYM);
  if (__lsan_default_suppressions)
    runtime.built_in_rules = __lsan_default_suppressions;
}

const char *runtime_built_in_rules(void) {
  const char *rules = runtime.built_in_rules ? runtime.built_in_rules() : NULL;
  return rules ? rules : "";
}

const char *runtime_kind(void) {
  return runtime.asan_init     ? "asan"
         : runtime.tsan_init   ? "tsan"
         : runtime.check_leaks ? "lsan"
                               : "ubsan";
}

/* gcc's libubsan is left out: it is made to run beside the others. */
bool is_runtime_name(const char *path, size_t length) {
  const char *name = path;
  for (size_t i = 0; i < length; i++)
    if (path[i] == '/')
      name = path + i + 1;
  return after_prefix(name, "libasan.so") || after_prefix(name, "liblsan.so") ||
         after_prefix(name, "libtsan.so") || after_prefix(name, "libclang_rt.");
}

bool runtimes_are_mixed(void) {
  int shared = 0;
  for (const struct link_map *module = _r_debug.r_map; module;
       module = module->l_next)
    shared += is_runtime_name(module->l_name, length_of(module->l_name));
  if (shared != 1)
    return shared > 1;
  return module_around(__sanitizer_set_report_path) == _r_debug.r_map ||
         program_has_own_allocator();
}

/* A shared runtime that comes after another malloc in the search order
 * intercepts nothing. */
bool runtime_is_shadowed(void) {
  if (!runtime.owns || runtime.module == _r_debug.r_map)
    return false;
  return module_around(malloc) != runtime.module &&
         !program_has_own_allocator();
}
