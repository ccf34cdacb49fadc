#include "base/programs.h"

#include "base/settings.h"
#include "base/text.h"

/* Returns what follows the first word of `list` in `string`, or null if
 * `string` does not start with that word. */
static const char *after_first_word(const char *string, const char *list) {
  while (*list && *list != ':' && *list == *string) {
    list++;
    string++;
  }
  return *list == ':' ? string : NULL;
}

static const char *next_word(const char *list) {
  while (*list && *list != ':') {
    list++;
  }
  return *list ? list + 1 : list;
}

static bool is_in_system_folder(const char *path) {
  for (const char *list = settings.system_folders; *list;
       list = next_word(list)) {
    if (after_first_word(path, list)) {
      return true;
    }
  }
  return false;
}

/* Accepts the end of "python", "python3.11" and "clang-19". */
static bool is_version_or_nothing(const char *suffix) {
  if (*suffix == '-') {
    suffix++;
  }
  return !*suffix || is_digit(*suffix);
}

static bool is_installed_as(const char *path, const char *names) {
  const char *name = base_name(path);
  if (!find_text(path, name, "/bin/") && !find_text(path, name, "/libexec/")) {
    return false;
  }
  for (const char *list = names; *list; list = next_word(list)) {
    const char *suffix = after_first_word(name, list);
    if (suffix && is_version_or_nothing(suffix)) {
      return true;
    }
  }
  return false;
}

bool is_interpreter(const char *path) {
  return is_installed_as(path, settings.interpreters);
}

bool is_utility(const char *path) {
  if (same_text(path, settings.subject)) {
    return false;
  }
  return is_interpreter(path) || is_in_system_folder(path) ||
         is_installed_as(path, settings.utilities);
}
