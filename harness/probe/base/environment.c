#include "base/environment.h"

#include "base/text.h"

const char *entry_value(const char *entry, const char *name) {
  const char *rest = after_prefix(entry, name);
  return rest && *rest == '=' ? rest + 1 : NULL;
}

const char *environment_get(char *const *envp, const char *name) {
  for (; envp && *envp; envp++) {
    const char *value = entry_value(*envp, name);
    if (value) {
      return value;
    }
  }
  return NULL;
}
