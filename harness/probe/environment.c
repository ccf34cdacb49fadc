/* Puts back what a wrapper took out of the environment: the probe, its
 * settings, and our options. */
#include "probe.h"

/* The loader skips this between two LD_PRELOAD entries. What precedes it was
 * added for one process. */
#define RELAUNCH_MARK ": :"

static const char *value_of(const char *entry, const char *name) {
  const char *rest = after_prefix(entry, name);
  return rest && *rest == '=' ? rest + 1 : NULL;
}

const char *environment_get(char *const *envp, const char *name) {
  for (const char *value; envp && *envp; envp++)
    if ((value = value_of(*envp, name)))
      return value;
  return NULL;
}

/* The loader, unlike getenv, takes the last of two entries. */
static const char *preload_list(char *const *envp) {
  const char *list = "";
  for (const char *value; envp && *envp; envp++)
    if ((value = value_of(*envp, "LD_PRELOAD")))
      list = value;
  return list;
}

static size_t entry_length(const char *list) {
  size_t length = 0;
  while (list[length] && list[length] != ':' && list[length] != ' ')
    length++;
  return length;
}

static const char *next_entry(const char *list) {
  list += entry_length(list);
  return *list ? list + 1 : list;
}

static bool is_probe(const char *entry) {
  return after_prefix(entry, settings.library) == entry + entry_length(entry);
}

static bool preloads_probe(const char *list) {
  for (; *list; list = next_entry(list))
    if (is_probe(list))
      return true;
  return false;
}

bool environment_preloads_runtime(char *const *envp) {
  for (const char *list = preload_list(envp); *list; list = next_entry(list))
    if (is_runtime_name(list, entry_length(list)))
      return true;
  return false;
}

static bool has_our_options(const char *value, size_t variable) {
  return value && ends_with(value, settings.forced_options[variable]);
}

/* Bytes that environment_repair needs; 0 if there is nothing to repair. */
size_t environment_repair_size(char *const *envp,
                               const struct relaunch *relaunch) {
  if (!settings.active)
    return 0;
  const char *folder = environment_get(envp, SETTINGS_VARIABLE),
             *preload = preload_list(envp);
  if (folder && !same_text(folder, settings.folder))
    return 0; /* a harness inside this test owns that process */

  enum { NAME_AND_SEPARATORS = 32 };
  bool intact = !relaunch && folder && preloads_probe(preload);
  size_t size = 2 * NAME_AND_SEPARATORS + length_of(settings.folder) +
                length_of(preload) + length_of(settings.library);
  if (relaunch)
    size += length_of(relaunch->runtime);
  for (size_t i = 0; i < OPTION_VARIABLES; i++) {
    const char *value = environment_get(envp, option_variables[i]);
    intact = intact && has_our_options(value, i);
    size += NAME_AND_SEPARATORS + length_of(settings.options[i]) +
            (value ? length_of(value) : 0);
  }
  for (; envp && *envp; envp++)
    size += sizeof *envp;
  return intact ? 0 : size + (OPTION_VARIABLES + 3) * sizeof *envp;
}

static bool is_ours(const char *entry) {
  for (size_t i = 0; i < OPTION_VARIABLES; i++)
    if (value_of(entry, option_variables[i]))
      return true;
  return value_of(entry, "LD_PRELOAD") || value_of(entry, SETTINGS_VARIABLE);
}

static char *begin_entry(struct text *text, const char *name) {
  char *entry = text->data + ++text->length;
  text_add(text, name);
  text_add(text, "=");
  return entry;
}

static void add_preload(struct text *text, const char *list,
                        const struct relaunch *relaunch) {
  if (relaunch) {
    text_add(text, relaunch->runtime);
    text_add(text, RELAUNCH_MARK);
  }
  text_add(text, settings.library);
  for (; *list; list = next_entry(list)) {
    if (is_probe(list) ||
        (relaunch && is_runtime_name(list, entry_length(list))))
      continue;
    text_add(text, ":");
    text_add_slice(text, list, entry_length(list));
  }
}

/* A wrapper's own options stay, but ours come last and so win. */
static void add_options(struct text *text, const char *value, size_t variable) {
  if (!value) {
    text_add(text, settings.options[variable]);
    return;
  }
  text_add(text, value);
  if (has_our_options(value, variable))
    return;
  record("options-changed", option_variables[variable]);
  text_add(text, ":");
  text_add(text, settings.forced_options[variable]);
}

char *const *environment_repair(char *const *envp,
                                const struct relaunch *relaunch, void *space,
                                size_t size) {
  if (!size)
    return envp;
  char **fixed = space, **slot = fixed;
  for (char *const *entry = envp; entry && *entry; entry++)
    if (!is_ours(*entry))
      *slot++ = *entry;
  char *strings = (char *)(slot + OPTION_VARIABLES + 3);
  struct text text = text_in(strings, size - (size_t)(strings - (char *)space));

  *slot++ = begin_entry(&text, SETTINGS_VARIABLE);
  text_add(&text, settings.folder);
  *slot++ = begin_entry(&text, "LD_PRELOAD");
  add_preload(&text, preload_list(envp), relaunch);
  for (size_t i = 0; i < OPTION_VARIABLES; i++) {
    *slot++ = begin_entry(&text, option_variables[i]);
    add_options(&text, environment_get(envp, option_variables[i]), i);
  }
  *slot = NULL;
  return fixed;
}

/* Takes the runtime that a relaunch added out of LD_PRELOAD again, so that
 * children and the symbolizer do not inherit it. Returns whether this process
 * is such a relaunch. */
bool environment_undo_relaunch(char **envp) {
  static char restored[4 * PATH_MAX];
  for (; *envp; envp++) {
    const char *list = value_of(*envp, "LD_PRELOAD");
    const char *rest =
        list ? after_prefix(list + entry_length(list), RELAUNCH_MARK) : NULL;
    if (!rest)
      continue;
    struct text text = TEXT_IN(restored);
    text_add(&text, "LD_PRELOAD=");
    text_add(&text, rest);
    *envp = restored;
    return true;
  }
  return false;
}
