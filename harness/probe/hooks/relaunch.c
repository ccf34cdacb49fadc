#include "hooks/relaunch.h"

#include "base/files.h"
#include "base/process.h"
#include "base/programs.h"
#include "base/symbols.h"
#include "base/text.h"
#include "hooks/repair.h"
#include "leak/runtime.h"

#include <elf.h>
#include <sys/auxv.h>
#include <sys/syscall.h>

static bool is_inherited;

bool runtime_is_inherited(void) { return is_inherited; }

static bool is_workload_without_runtime(void) {
  if (runtime.module || !*settings.runtime || program_has_own_allocator()) {
    return false;
  }
  return !is_utility(process.executable) ||
         (settings.preload_interpreters && is_interpreter(process.executable));
}

/* Returns the runtime that must go first in LD_PRELOAD. An empty string only
 * takes a preloaded one out, and null leaves the runtimes as they are. */
static const char *choose_first_runtime(char **envp) {
  if (runtimes_are_mixed()) {
    return environment_preloads_runtime(envp) ? "" : NULL;
  }
  if (runtime_is_shadowed()) {
    return runtime.module->l_name;
  }
  if (is_workload_without_runtime()) {
    return settings.runtime;
  }
  return NULL;
}

static bool is_elf_file(const char *path) {
  struct mapped_file file = map_file(path);
  bool is_elf =
      file.start && find_text(file.start, file.start + SELFMAG, ELFMAG);
  unmap_file(file);
  return is_elf;
}

/* The path as it was typed keeps the process's name. But for a script it names
 * the script, while the arguments are already those of the interpreter. */
static const char *own_path(void) {
  const char *typed = (const char *)getauxval(AT_EXECFN);
  return typed && is_elf_file(typed) ? typed : "/proc/self/exe";
}

void relaunch_if_needed(char **argv, char **envp) {
  is_inherited = runtime.module && runtime.module != program_module() &&
                 environment_preloads_runtime(envp);
  const char *first_runtime = choose_first_runtime(envp);
  char *const *repaired = REPAIRED_ENVIRONMENT(envp, first_runtime);
  if (repaired != envp) {
    syscall(SYS_execve, own_path(), argv, repaired);
  }
}
