#include "base/settings.h"

#include "base/environment.h"
#include "base/files.h"
#include "base/text.h"
#include "protocol.h"

const char *const option_variables[OPTION_VARIABLES] = {
    "ASAN_OPTIONS", "LSAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS"};

struct settings settings;

/* The file holds `KEY=VALUE` entries, each of which ends in a NUL. */
static const char *find_value(struct mapped_file file, const char *key) {
  for (const char *entry = file.start; entry < file.end;
       entry += length_of(entry) + 1) {
    const char *value = entry_value(entry, key);
    if (value) {
      return value;
    }
  }
  return "";
}

static const char *read_string(struct mapped_file file, enum setting key) {
  return find_value(file, setting_word(key));
}

static int read_integer(struct mapped_file file, enum setting key) {
  return (int)read_number(read_string(file, key));
}

static bool read_flag(struct mapped_file file, enum setting key) {
  return read_integer(file, key) != 0;
}

static const char *read_options(struct mapped_file file,
                                enum option_group group, const char *variable) {
  char buffer[64];
  struct text key = TEXT_IN(buffer);
  text_add(&key, option_group_word(group));
  text_add(&key, ".");
  text_add(&key, variable);
  return find_value(file, key.data);
}

static void read_settings(struct mapped_file file) {
  settings.folder = read_string(file, SETTING_FOLDER);
  settings.real_folder = read_string(file, SETTING_REAL_FOLDER);
  settings.library = read_string(file, SETTING_LIBRARY);
  settings.shim = read_string(file, SETTING_SHIM);
  settings.runtime = read_string(file, SETTING_RUNTIME);
  settings.subject = read_string(file, SETTING_SUBJECT);
  settings.proof_prefix = read_string(file, SETTING_PROOF_PREFIX);
  settings.checkpoint_socket = read_string(file, SETTING_CHECKPOINT_SOCKET);
  settings.system_folders = read_string(file, SETTING_SYSTEM_FOLDERS);
  settings.utilities = read_string(file, SETTING_UTILITIES);
  settings.interpreters = read_string(file, SETTING_INTERPRETERS);
  settings.preload_interpreters = read_flag(file, SETTING_PRELOAD_INTERPRETERS);
  settings.check_leaks = read_flag(file, SETTING_CHECK_LEAKS);
  settings.prove_leak_check = read_flag(file, SETTING_PROVE_LEAK_CHECK);
  settings.runtime_has_leak_rules =
      read_flag(file, SETTING_RUNTIME_HAS_LEAK_RULES);
  settings.coverage = read_flag(file, SETTING_COVERAGE);
  settings.lists_heap = read_flag(file, SETTING_LISTS_HEAP);
  settings.is_debugged = read_flag(file, SETTING_IS_DEBUGGED);
  settings.stop_signal = read_integer(file, SETTING_STOP_SIGNAL);
  settings.harness_pid = read_integer(file, SETTING_HARNESS_PID);
  for (size_t i = 0; i < OPTION_VARIABLES; i++) {
    const char *name = option_variables[i];
    settings.whole_options[i] = read_options(file, OPTION_GROUP_WHOLE, name);
    settings.forced_options[i] = read_options(file, OPTION_GROUP_FORCED, name);
  }
}

void settings_load(char *const *envp) {
  const char *folder = environment_get(envp, SETTINGS_VARIABLE);
  if (!folder) {
    return;
  }
  char buffer[LOG_PATH_MAX];
  struct text path = TEXT_IN(buffer);
  text_add(&path, folder);
  text_add(&path, "/" SETTINGS_FILE);

  /* The file stays mapped, because the settings point into it. */
  struct mapped_file file = map_file(path.data);
  bool is_whole = file.start && file.end[-1] == '\0';
  if (is_whole) {
    read_settings(file);
    settings.active = true;
  }
}
