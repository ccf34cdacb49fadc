/* Hooks the calls that start another program in a new process, and carries the
 * probe over into it. Only the program calls these, so there is no header. */
#include "base/compiler.h"
#include "base/files.h"
#include "base/next.h"
#include "base/record.h"
#include "base/text.h"
#include "hooks/locate.h"
#include "hooks/repair.h"

#include <paths.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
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

/* system and popen spawn from inside libc, with `environ`, which other threads
 * share and so must stay as it is. If the program has scrubbed it, the shell is
 * told to put the variables back and to start again with the probe in it. */

static void add_quoted(struct text *script, const char *word) {
  text_add(script, " '");
  for (; *word; word++) {
    if (*word == '\'') {
      text_add(script, "'\\''");
    } else {
      text_add_slice(script, word, 1);
    }
  }
  text_add(script, "'");
}

/* Returns the script in mapped memory, or one with no data if `command` will do
 * as it is. */
static NOINLINE struct text script_with_repair(const char *command) {
  enum { BYTES_PER_QUOTE = 4, OWN_WORDS_BYTES = 256 };
  size_t repair_bytes = command ? environment_repair_size(environ, NULL) : 0;
  if (!repair_bytes) {
    return (struct text){0};
  }
  size_t capacity =
      BYTES_PER_QUOTE * (repair_bytes + length_of(command)) + OWN_WORDS_BYTES;
  char *memory = map_memory(capacity);
  if (!memory) {
    record_loss();
    return (struct text){0};
  }
  struct text script = text_in(memory, capacity);
  text_add(&script, "export");
  for (char *const *entry = REPAIRED_ENVIRONMENT(environ, NULL); *entry;
       entry++) {
    if (repair_writes_entry(*entry)) {
      add_quoted(&script, *entry);
    }
  }
  text_add(&script, "; exec " _PATH_BSHELL " -c");
  add_quoted(&script, command);
  text_add(&script, " sh");
  return script;
}

static void release_script(struct text script) {
  if (script.data) {
    syscall(SYS_munmap, script.data, script.capacity);
  }
}

EXPORT int system(const char *command) {
  struct text script = script_with_repair(command);
  int status = NEXT(system)(script.data ? script.data : command);
  release_script(script);
  return status;
}

EXPORT FILE *popen(const char *command, const char *mode) {
  struct text script = script_with_repair(command);
  FILE *stream = NEXT(popen)(script.data ? script.data : command, mode);
  release_script(script);
  return stream;
}
