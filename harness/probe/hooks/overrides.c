#include "hooks/overrides.h"

#include "base/environment.h"
#include "base/settings.h"
#include "base/text.h"
#include "leak/runtime.h"

/* launch/options.rs puts this last among the forced options. */
#define CHECK_AT_EXIT_OPTION "leak_check_at_exit=1"

/* These point at the option's value in each variable that was changed. */
static char *changed_values[OPTION_VARIABLES];

void overrides_apply(char **envp) {
  if (!process_checks_leaks()) {
    return;
  }
  for (size_t i = 0; i < OPTION_VARIABLES; i++) {
    const char *options = environment_get(envp, option_variables[i]);
    if (options && ends_with(options, settings.forced_options[i]) &&
        ends_with(options, CHECK_AT_EXIT_OPTION)) {
      changed_values[i] = (char *)options + length_of(options) - 1;
      *changed_values[i] = '0';
    }
  }
}

void overrides_undo(void) {
  for (size_t i = 0; i < OPTION_VARIABLES; i++) {
    if (changed_values[i]) {
      *changed_values[i] = '1';
    }
  }
}
