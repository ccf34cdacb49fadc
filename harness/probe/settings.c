/* The test's settings: NUL-ended `key=value` entries in a file in its log
 * folder. */
#include "probe.h"

const char *const option_variables[OPTION_VARIABLES] = {
    "ASAN_OPTIONS", "LSAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS"};
struct settings settings;

static const char *setting(struct mapped_file file, const char *group,
                           const char *key) {
  for (const char *entry = file.start; entry < file.end;
       entry += length_of(entry) + 1) {
    const char *rest = after_prefix(entry, group);
    if (rest && (rest = after_prefix(rest, key)) && *rest == '=')
      return rest + 1;
  }
  return "";
}

void settings_load(char *const *envp) {
  const char *folder = environment_get(envp, SETTINGS_VARIABLE);
  if (!folder)
    return;
  char buffer[LOG_PATH_MAX];
  struct text path = TEXT_IN(buffer);
  text_add(&path, folder);
  text_add(&path, "/probe-settings");
  struct mapped_file file =
      map_file(buffer); /* stays mapped: the settings point into it */
  if (!file.start || file.end[-1])
    return;

  settings.folder = setting(file, "", "folder");
  settings.real_folder = setting(file, "", "real_folder");
  settings.library = setting(file, "", "library");
  settings.runtime = setting(file, "", "runtime");
  settings.subject = setting(file, "", "subject");
  settings.system_folders = setting(file, "", "system_folders");
  settings.utilities = setting(file, "", "utilities");
  settings.interpreters = setting(file, "", "interpreters");
  settings.proof_prefix = setting(file, "", "proof_prefix");
  settings.symbolizer = setting(file, "", "symbolizer");
  settings.preload_interpreters =
      read_number(setting(file, "", "preload_interpreters"));
  settings.check_leaks = read_number(setting(file, "", "check_leaks"));
  settings.prove_leak_check =
      read_number(setting(file, "", "prove_leak_check"));
  settings.coverage = read_number(setting(file, "", "coverage"));
  settings.stop_signal = (int)read_number(setting(file, "", "stop_signal"));
  settings.harness_pid = (pid_t)read_number(setting(file, "", "harness_pid"));
  for (size_t i = 0; i < OPTION_VARIABLES; i++) {
    settings.options[i] = setting(file, "whole.", option_variables[i]);
    settings.forced_options[i] = setting(file, "forced.", option_variables[i]);
  }
  settings.active = true;
}

/* Whether `string` is a word of the colon-ended `list`, followed by something
 * that `accepts`. */
static bool starts_with_listed(const char *string, const char *list,
                               bool (*accepts)(const char *)) {
  while (*list) {
    const char *rest = string;
    while (*list && *list != ':' && *list == *rest)
      list++, rest++;
    if (*list == ':' && accepts(rest))
      return true;
    while (*list && *list++ != ':') {
    }
  }
  return false;
}

static bool is_anything(const char *rest) { return rest != NULL; }

static bool is_version(const char *rest) {
  if (*rest == '-')
    rest++;
  return !*rest || (*rest >= '0' && *rest <= '9');
}

static bool is_installed_as(const char *path, const char *names) {
  const char *name = base_name(path);
  return (find_text(path, name, "/bin/") ||
          find_text(path, name, "/libexec/")) &&
         starts_with_listed(name, names, is_version);
}

bool is_interpreter(const char *path) {
  return is_installed_as(path, settings.interpreters);
}

/* A program that a test uses but does not test. launch/programs.rs holds the
 * lists. */
bool is_utility(const char *path) {
  if (same_text(path, settings.subject))
    return false;
  return is_interpreter(path) ||
         starts_with_listed(path, settings.system_folders, is_anything) ||
         is_installed_as(path, settings.utilities);
}
