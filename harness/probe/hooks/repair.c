#include "hooks/repair.h"

#include "base/environment.h"
#include "base/record.h"
#include "base/settings.h"
#include "base/text.h"
#include "hooks/sandbox.h"
#include "leak/runtime.h"

#include <limits.h>

#define PRELOAD_VARIABLE "LD_PRELOAD"

/* A repair writes the options, the settings variable and LD_PRELOAD, and then
 * the null that ends the array. */
enum { ADDED_SLOTS = OPTION_VARIABLES + 3 };

/* The loader, unlike getenv, takes the last of two entries. */
static const char *preload_list(char *const *envp) {
  const char *list = "";
  for (; envp && *envp; envp++) {
    const char *value = entry_value(*envp, PRELOAD_VARIABLE);
    if (value) {
      list = value;
    }
  }
  return list;
}

/* Returns the length of the first library in `list`. */
static size_t library_length(const char *list) {
  size_t length = 0;
  while (list[length] && list[length] != ':' && list[length] != ' ') {
    length++;
  }
  return length;
}

static const char *next_library(const char *list) {
  const char *separator = list + library_length(list);
  return *separator ? separator + 1 : separator;
}

static bool starts_with(const char *list, const char *library) {
  return *library && after_prefix(list, library) == list + library_length(list);
}

static bool starts_with_runtime(const char *list) {
  return is_runtime_name(list, library_length(list));
}

static bool holds(const char *list, const char *library) {
  for (; *list; list = next_library(list)) {
    if (starts_with(list, library)) {
      return true;
    }
  }
  return false;
}

bool environment_preloads_runtime(char *const *envp) {
  for (const char *list = preload_list(envp); *list;
       list = next_library(list)) {
    if (starts_with_runtime(list)) {
      return true;
    }
  }
  return false;
}

static bool has_forced_options(const char *value, size_t variable) {
  return value && ends_with(value, settings.forced_options[variable]);
}

static bool is_intact(char *const *envp) {
  if (!environment_get(envp, SETTINGS_VARIABLE) ||
      !holds(preload_list(envp), settings.library) ||
      (*settings.shim && !holds(preload_list(envp), settings.shim))) {
    return false;
  }
  for (size_t i = 0; i < OPTION_VARIABLES; i++) {
    if (!has_forced_options(environment_get(envp, option_variables[i]), i)) {
      return false;
    }
  }
  return true;
}

/* A harness inside this test has set up the process for a test of its own. */
static bool belongs_to_inner_harness(char *const *envp) {
  const char *folder = environment_get(envp, SETTINGS_VARIABLE);
  return folder && !same_text(folder, settings.folder);
}

size_t environment_repair_size(char *const *envp, const char *first_runtime) {
  enum { NAME_AND_SEPARATORS = 32 };
  if (!probe_follows_programs() || belongs_to_inner_harness(envp)) {
    return 0;
  }
  if (!first_runtime && is_intact(envp)) {
    return 0;
  }

  size_t size = NAME_AND_SEPARATORS + length_of(settings.folder);
  size += NAME_AND_SEPARATORS + length_of(preload_list(envp)) +
          length_of(settings.library) + length_of(settings.shim);
  if (first_runtime) {
    size += length_of(first_runtime);
  }
  for (size_t i = 0; i < OPTION_VARIABLES; i++) {
    size += NAME_AND_SEPARATORS + length_of(settings.whole_options[i]);
    const char *value = environment_get(envp, option_variables[i]);
    if (value) {
      size += length_of(value);
    }
  }
  for (char *const *entry = envp; entry && *entry; entry++) {
    size += sizeof *entry;
  }
  return size + ADDED_SLOTS * sizeof *envp;
}

bool repair_writes_entry(const char *entry) {
  for (size_t i = 0; i < OPTION_VARIABLES; i++) {
    if (entry_value(entry, option_variables[i])) {
      return true;
    }
  }
  return entry_value(entry, PRELOAD_VARIABLE) ||
         entry_value(entry, SETTINGS_VARIABLE);
}

/* Steps over the NUL that ends the previous entry, and writes "NAME=". Returns
 * the start of the new entry. */
static char *begin_entry(struct text *strings, const char *name) {
  strings->length++;
  char *entry = strings->data + strings->length;
  text_add(strings, name);
  text_add(strings, "=");
  return entry;
}

static void add_preload_list(struct text *strings, const char *list,
                             const char *first_runtime) {
  if (first_runtime) {
    text_add(strings, first_runtime);
    text_add(strings, RELAUNCH_MARK);
  }
  text_add(strings, settings.library);
  if (*settings.shim) {
    text_add(strings, ":");
    text_add(strings, settings.shim);
  }
  for (; *list; list = next_library(list)) {
    if (starts_with(list, settings.library) ||
        starts_with(list, settings.shim) ||
        (first_runtime && starts_with_runtime(list))) {
      continue;
    }
    text_add(strings, ":");
    text_add_slice(strings, list, library_length(list));
  }
}

/* A wrapper's own options stay, but the forced ones come last and so win. */
static void add_options(struct text *strings, const char *value,
                        size_t variable) {
  if (!value) {
    text_add(strings, settings.whole_options[variable]);
    return;
  }
  text_add(strings, value);
  if (has_forced_options(value, variable)) {
    return;
  }
  record(EVENT_OPTIONS_CHANGED, option_variables[variable]);
  text_add(strings, ":");
  text_add(strings, settings.forced_options[variable]);
}

/* `space` takes the array of entries, and then the strings of the new ones. */
char *const *environment_repair(char *const *envp, const char *first_runtime,
                                void *space, size_t size) {
  if (!size) {
    return envp;
  }
  char **repaired = space;
  size_t count = 0;
  for (char *const *entry = envp; entry && *entry; entry++) {
    if (!repair_writes_entry(*entry)) {
      repaired[count++] = *entry;
    }
  }

  size_t array_size = (count + ADDED_SLOTS) * sizeof *repaired;
  struct text strings = text_in((char *)space + array_size, size - array_size);
  repaired[count++] = begin_entry(&strings, SETTINGS_VARIABLE);
  text_add(&strings, settings.folder);
  repaired[count++] = begin_entry(&strings, PRELOAD_VARIABLE);
  add_preload_list(&strings, preload_list(envp), first_runtime);
  for (size_t i = 0; i < OPTION_VARIABLES; i++) {
    repaired[count++] = begin_entry(&strings, option_variables[i]);
    add_options(&strings, environment_get(envp, option_variables[i]), i);
  }
  repaired[count] = NULL;
  return repaired;
}

bool environment_undo_relaunch(char **envp) {
  static char restored_entry[4 * PATH_MAX];
  for (; *envp; envp++) {
    const char *list = entry_value(*envp, PRELOAD_VARIABLE);
    if (!list) {
      continue;
    }
    const char *after_runtime = list + library_length(list);
    const char *rest = after_prefix(after_runtime, RELAUNCH_MARK);
    if (!rest) {
      continue;
    }
    struct text restored = TEXT_IN(restored_entry);
    text_add(&restored, PRELOAD_VARIABLE "=");
    text_add(&restored, rest);
    *envp = restored.data;
    return true;
  }
  return false;
}
