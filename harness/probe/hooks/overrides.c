#include "hooks/overrides.h"

#include "base/environment.h"
#include "base/settings.h"
#include "base/symbols.h"
#include "base/text.h"
#include "leak/runtime.h"

/* launch/options.rs puts this last among the forced options. */
#define CHECK_AT_EXIT_OPTION "leak_check_at_exit=1"
/* launch/attacher.rs puts this among them. */
#define NO_SYMBOLIZER_OPTION "symbolize=0:"

enum { MAX_FLIPS = 2 * OPTION_VARIABLES };

/* These point at each option's value that was turned from 0 to 1, or back. */
static char *flipped[MAX_FLIPS];
static size_t flip_count;

static void flip(char *value) { *value = *value == '0' ? '1' : '0'; }

static void flip_until_main(const char *value) {
  flipped[flip_count++] = (char *)value;
  flip((char *)value);
}

/* Whether the runtime has rules of its own, which it matches by name. TSan
 * always has some. A runtime that gcc linked statically exports nothing, so the
 * program may have given it any. */
static bool runtime_needs_names(void) {
  return runtime.tsan_init ||
         is_strongly_exported("__lsan_default_suppressions") ||
         is_strongly_exported("__asan_default_suppressions") ||
         (runtime.module == program_module() &&
          !is_strongly_exported("__sanitizer_set_report_path"));
}

void overrides_apply(char **envp) {
  for (size_t i = 0; i < OPTION_VARIABLES; i++) {
    const char *options = environment_get(envp, option_variables[i]);
    if (!options || !ends_with(options, settings.forced_options[i])) {
      continue;
    }
    const char *end = options + length_of(options);
    if (process_checks_leaks() && ends_with(options, CHECK_AT_EXIT_OPTION)) {
      flip_until_main(end - 1);
    }
    const char *forced = end - length_of(settings.forced_options[i]);
    const char *option = find_text(forced, end, NO_SYMBOLIZER_OPTION);
    if (option && runtime_needs_names()) {
      flip_until_main(option + length_of("symbolize="));
    }
  }
}

void overrides_undo(void) {
  while (flip_count) {
    flip(flipped[--flip_count]);
  }
}
