/* The test's settings, which protocol/settings.rs writes into its log folder
 * and explains. A string that the file does not give is empty. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

enum { OPTION_VARIABLES = 4, LOG_PATH_MAX = 640 };

/* The variables from which the runtimes read their options. */
extern const char *const option_variables[OPTION_VARIABLES];

struct settings {
  /* Without this, nothing below is set, and every hook only passes calls on. */
  bool active;

  const char *folder;
  const char *real_folder;
  const char *library;
  const char *shim;
  const char *runtime;
  const char *subject;
  const char *proof_prefix;
  const char *checkpoint_socket;

  /* In these lists, a colon follows every word. */
  const char *system_folders;
  const char *utilities;
  const char *interpreters;

  bool preload_interpreters;
  bool check_leaks;
  bool prove_leak_check;
  bool runtime_has_leak_rules;
  bool coverage;
  bool lists_heap;
  bool is_debugged;

  /* This is 0 unless the test is an `attach:` test. */
  int stop_signal;
  pid_t harness_pid;

  /* For each of `option_variables`, these are the value that harness gave it,
   * and what it must end with whatever a wrapper does. */
  const char *whole_options[OPTION_VARIABLES];
  const char *forced_options[OPTION_VARIABLES];
};

extern struct settings settings;

static inline bool is_attach_test(void) { return settings.stop_signal != 0; }

/* Fills in `settings`, if `envp` names a folder that has a settings file. */
void settings_load(char *const *envp);
