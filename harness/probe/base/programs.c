#include "base/programs.h"

#include "base/compiler.h"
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

/* These are Python's marks for its kinds of build, and the platform that Debian
 * adds to Perl's name. */
static bool is_build_tag(const char *tag) {
  static const char *const tags[] = {"d",  "m",  "t",
                                     "dm", "td", "-x86_64-linux-gnu"};
  for (size_t index = 0; index < COUNT(tags); index++) {
    if (same_text(tag, tags[index])) {
      return true;
    }
  }
  return false;
}

/* Accepts the end of "python", "python3.13t" and "clang-19", but not that of
 * "cp2k". toolchain/programs.rs has the same rule. */
static bool is_version_or_nothing(const char *suffix) {
  if (!*suffix) {
    return true;
  }
  const char *rest = *suffix == '-' ? suffix + 1 : suffix;
  for (bool has_dot = false; is_digit(*rest); has_dot = true) {
    while (is_digit(*rest)) {
      rest++;
    }
    if (*rest != '.') {
      return !*rest || (has_dot && is_build_tag(rest));
    }
    rest++;
  }
  return false;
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
