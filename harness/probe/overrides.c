/* Options that differ for this one process. The runtimes read the kernel's copy
 * of the environment, so a character is changed in place, for as long as they
 * take to read it. */
#include "probe.h"

#define SYMBOLIZER_OPTION "external_symbolizer_path="

static struct {
  char *place, original;
} overrides[2 * OPTION_VARIABLES];
static size_t count;

static void override(const char *place, char replacement) {
  overrides[count].place = (char *)place;
  overrides[count++].original = *place;
  *(char *)place = replacement;
}

void overrides_apply(char **envp) {
  /* In a sandbox of the test's own, the stand-in may be out of reach. */
  bool lacks_stand_in = runtime.module && *settings.symbolizer &&
                        !file_allows(settings.symbolizer, X_OK);
  for (size_t i = 0; i < OPTION_VARIABLES; i++) {
    const char *value = environment_get(envp, option_variables[i]);
    if (!value || !ends_with(value, settings.forced_options[i]))
      continue;
    const char *end = value + length_of(value),
               *forced = end - length_of(settings.forced_options[i]);
    /* The runtime's own check stays on in the environment, as a net for
     * processes that lack the probe. Here it would come too early and be paid
     * twice. */
    if (checking_leaks() && ends_with(forced, "leak_check_at_exit=1"))
      override(end - 1, '0');
    /* Misspelt, the option is ignored. */
    if (lacks_stand_in && after_prefix(forced, SYMBOLIZER_OPTION))
      override(forced, '_');
  }
}

void overrides_undo(void) {
  for (; count; count--)
    *overrides[count - 1].place = overrides[count - 1].original;
}
