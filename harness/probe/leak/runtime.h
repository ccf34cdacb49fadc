/* Which sanitizer runtime this process has, and its entry points. */
#pragma once

#include "base/settings.h"
#include "protocol.h"

#include <link.h>
#include <stdbool.h>
#include <stddef.h>

/* An entry point that the runtime does not have is null. */
struct runtime {
  /* This is null without a runtime, and the program's for a static one. */
  const struct link_map *module;
  void (*asan_init)(void);
  void (*tsan_init)(void);
  void (*lsan_init)(void);
  const void *ubsan_handler;
  int (*check_leaks)(void);
  void (*ignore_block)(const void *block);
  void (*disable)(void);
  void (*enable)(void);
  void (*add_root_region)(const void *start, size_t size);
  const char *(*built_in_rules)(void);
  const int *detects_use_after_return;
  int (*owns)(const volatile void *block);
  void (*set_report_path)(const char *path);
  void (*set_report_fd)(void *fd);
  const char *(*get_report_path)(void);
  void (*set_death_callback)(void (*callback)(void));
};

extern struct runtime runtime;

/* Fills in `runtime`. It calls nothing in it, so it can run before the
 * runtime's constructor. */
void runtime_find(void);

/* Returns the event that says which kind of runtime the process has. */
enum event runtime_event(void);

/* Returns what __lsan_default_suppressions gives, or an empty string. */
const char *runtime_built_in_rules(void);

/* Whether the runtime applies leak rules, which is otherwise harness's job. */
bool runtime_has_leak_rules(void);

/* Whether the first `length` bytes of `path` name a runtime that tolerates no
 * other. gcc's libubsan is not one, since it is made to run beside the rest. */
bool is_runtime_name(const char *path, size_t length);

bool runtimes_are_mixed(void);

/* Whether the program itself defines malloc, as with a static runtime. */
bool program_has_own_allocator(void);

/* Whether a shared runtime comes after another malloc in the search order, and
 * so intercepts nothing. */
bool runtime_is_shadowed(void);

/* Whether the test wants a leak check, and this process can run one. */
static inline bool process_checks_leaks(void) {
  return settings.check_leaks && runtime.check_leaks;
}
