/* Puts back what a wrapper took out of the environment: the probe, the variable
 * that names its settings, and harness's options. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Gives `envp` with everything put back, or `envp` itself if it lacks nothing.
 * The result lies on the stack until the calling function returns, since a
 * vfork child may not allocate.
 *
 * `first_runtime` is null except for a relaunch. Then it goes first in
 * LD_PRELOAD, in place of any other runtime, and may be empty. */
#define REPAIRED_ENVIRONMENT(envp, first_runtime)                              \
  ({                                                                           \
    size_t repair_size = environment_repair_size(envp, first_runtime);         \
    void *repair_space = __builtin_alloca(repair_size + 1);                    \
    environment_repair(envp, first_runtime, repair_space, repair_size);        \
  })

/* Returns the bytes that environment_repair needs, or 0 if all is intact. */
size_t environment_repair_size(char *const *envp, const char *first_runtime);
char *const *environment_repair(char *const *envp, const char *first_runtime,
                                void *space, size_t size);

/* Whether a `NAME=VALUE` entry is one of those that a repair writes. */
bool repair_writes_entry(const char *entry);

/* Takes the runtime that a relaunch added out of LD_PRELOAD again, so that
 * children and the symbolizer do not inherit it. Returns whether this process
 * is such a relaunch. */
bool environment_undo_relaunch(char **envp);

bool environment_preloads_runtime(char *const *envp);
