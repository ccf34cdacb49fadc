/* Hooks the calls that start another program in a new process, and carries the
 * probe over into it. Only the program calls these, so there is no header. */
#include "base/compiler.h"
#include "base/next.h"
#include "base/record.h"
#include "hooks/locate.h"
#include "hooks/repair.h"

#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

DECLARE_NEXT(posix_spawn);
DECLARE_NEXT(posix_spawnp);
DECLARE_NEXT(system);
DECLARE_NEXT(popen);

/* The program is recorded so that one which the probe cannot enter does not go
 * unnoticed. */
static void record_spawned(pid_t child, const char *file, enum lookup lookup) {
  char program[PATH_MAX];
  if (locate_program(file, lookup, program)) {
    record_for(child, EVENT_SPAWNED, program);
  }
}

EXPORT int posix_spawn(pid_t *pid, const char *path,
                       const posix_spawn_file_actions_t *actions,
                       const posix_spawnattr_t *attributes, char *const argv[],
                       char *const envp[]) {
  pid_t unwanted_pid;
  pid_t *child = pid ? pid : &unwanted_pid;
  char *const *repaired = REPAIRED_ENVIRONMENT(envp, NULL);
  int error =
      NEXT(posix_spawn)(child, path, actions, attributes, argv, repaired);
  if (!error) {
    record_spawned(*child, path, AS_GIVEN);
  }
  return error;
}

EXPORT int posix_spawnp(pid_t *pid, const char *file,
                        const posix_spawn_file_actions_t *actions,
                        const posix_spawnattr_t *attributes, char *const argv[],
                        char *const envp[]) {
  pid_t unwanted_pid;
  pid_t *child = pid ? pid : &unwanted_pid;
  char *const *repaired = REPAIRED_ENVIRONMENT(envp, NULL);
  int error =
      NEXT(posix_spawnp)(child, file, actions, attributes, argv, repaired);
  if (!error) {
    record_spawned(*child, file, ALONG_PATH);
  }
  return error;
}

/* system and popen spawn from inside libc, with `environ`. Other threads share
 * that, so it is swapped only if the program has scrubbed it. */

EXPORT int system(const char *command) {
  char **original = environ;
  char *const *repaired = REPAIRED_ENVIRONMENT(original, NULL);
  if (repaired == original) {
    return NEXT(system)(command);
  }
  environ = (char **)repaired;
  int status = NEXT(system)(command);
  environ = original;
  return status;
}

EXPORT FILE *popen(const char *command, const char *mode) {
  char **original = environ;
  char *const *repaired = REPAIRED_ENVIRONMENT(original, NULL);
  if (repaired == original) {
    return NEXT(popen)(command, mode);
  }
  environ = (char **)repaired;
  FILE *stream = NEXT(popen)(command, mode);
  environ = original;
  return stream;
}
