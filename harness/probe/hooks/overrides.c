#include "hooks/overrides.h"

#include "base/environment.h"
#include "base/files.h"
#include "base/settings.h"
#include "base/text.h"
#include "leak/runtime.h"

/* launch/options.rs puts these first and last among the forced options. */
#define SYMBOLIZER_OPTION "external_symbolizer_path="
#define CHECK_AT_EXIT_OPTION "leak_check_at_exit=1"

struct override {
  char *place;
  char original;
};

static struct override overrides[2 * OPTION_VARIABLES];
static size_t override_count;

static void override_character(const char *place, char replacement) {
  struct override *override = &overrides[override_count++];
  override->place = (char *)place;
  override->original = *place;
  *override->place = replacement;
}

void overrides_apply(char **envp) {
  /* In a sandbox of the test's own, the stand-in may be out of reach. */
  bool lacks_stand_in = runtime.module && *settings.symbolizer &&
                        !file_allows(settings.symbolizer, X_OK);
  for (size_t i = 0; i < OPTION_VARIABLES; i++) {
    const char *value = environment_get(envp, option_variables[i]);
    if (!value || !ends_with(value, settings.forced_options[i])) {
      continue;
    }
    const char *end = value + length_of(value);
    const char *forced = end - length_of(settings.forced_options[i]);
    /* The runtime's own check stays on in the environment, as a net for
     * processes that lack the probe. Here it would come too early, and be paid
     * for twice. */
    if (process_checks_leaks() && ends_with(forced, CHECK_AT_EXIT_OPTION)) {
      override_character(end - 1, '0');
    }
    /* The runtime ignores an option that is misspelt. */
    if (lacks_stand_in && after_prefix(forced, SYMBOLIZER_OPTION)) {
      override_character(forced, '_');
    }
  }
}

void overrides_undo(void) {
  while (override_count) {
    const struct override *override = &overrides[--override_count];
    *override->place = override->original;
  }
}
