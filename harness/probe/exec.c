/* Starting another program: check the image that is about to vanish, carry our
 * settings over, and record the target, so that one which the probe cannot
 * enter does not go unnoticed. */
#include "probe.h"

#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

DECLARE_NEXT(execve);
DECLARE_NEXT(execvpe);
DECLARE_NEXT(fexecve);
DECLARE_NEXT(posix_spawn);
DECLARE_NEXT(posix_spawnp);
DECLARE_NEXT(system);
DECLARE_NEXT(popen);

static bool has_slash(const char *file) { return base_name(file) != file; }

/* Resolves links and relative paths through the kernel. False if `path` cannot
 * be executed. */
static bool resolve(const char *path, char *resolved) {
  if (!file_allows(path, X_OK))
    return false;
  char buffer[40];
  struct text link = TEXT_IN(buffer);
  int fd = open_file(path, O_PATH);
  text_add(&link, "/proc/self/fd/");
  text_add_number(&link, (uint64_t)fd);
  if (!read_link(buffer, resolved, PATH_MAX)) {
    struct text copy = text_in(resolved, PATH_MAX);
    text_add(&copy, path);
  }
  close_file(fd);
  return true;
}

static bool locate(const char *file, bool search_path, char *resolved) {
  if (!settings.active || !file)
    return false;
  if (!search_path || has_slash(file))
    return resolve(file, resolved);
  const char *folders = environment_get(environ, "PATH");
  for (const char *folder = folders ? folders : "/bin:/usr/bin", *end;;
       folder = end + 1) {
    for (end = folder; *end && *end != ':'; end++) {
    }
    struct text candidate = text_in(resolved, PATH_MAX);
    text_add_slice(&candidate, folder, (size_t)(end - folder));
    if (end > folder)
      text_add(&candidate, "/");
    text_add(&candidate, file);
    if (resolve(resolved, resolved))
      return true;
    if (!*end)
      return false;
  }
}

/* Shells try exec along the whole PATH, so nothing happens for a file that is
 * not there. */
static NOINLINE bool before_exec(const char *file, bool search_path) {
  char target[PATH_MAX];
  if (!locate(file, search_path, target))
    return false;
  record("exec", target);
  return true;
}

static bool leave_image(const char *file, bool search_path) {
  if (!before_exec(file, search_path))
    return false;
  finish(BY_EXEC);
  return true;
}

static int exec_failed(bool left_image) {
  if (left_image)
    record("resumed", "");
  return -1;
}

WIPED_ENTRY(execve, execve_hook);
ENTRY_BODY int execve_hook(const char *path, char *const argv[],
                           char *const envp[]) {
  bool left_image = leave_image(path, false);
  REPAIR_ENVIRONMENT(fixed, envp, NULL);
  NEXT(execve)(path, argv, fixed);
  return exec_failed(left_image);
}

WIPED_ENTRY(execvpe, execvpe_hook);
ENTRY_BODY int execvpe_hook(const char *file, char *const argv[],
                            char *const envp[]) {
  bool left_image = leave_image(file, true);
  REPAIR_ENVIRONMENT(fixed, envp, NULL);
  NEXT(execvpe)(file, argv, fixed);
  return exec_failed(left_image);
}

WIPED_ENTRY(fexecve, fexecve_hook);
ENTRY_BODY int fexecve_hook(int fd, char *const argv[], char *const envp[]) {
  char buffer[40];
  struct text path = TEXT_IN(buffer);
  text_add(&path, "/proc/self/fd/");
  text_add_number(&path, (uint64_t)fd);
  bool left_image = leave_image(buffer, false);
  REPAIR_ENVIRONMENT(fixed, envp, NULL);
  NEXT(fexecve)(fd, argv, fixed);
  return exec_failed(left_image);
}

WIPED_ENTRY(execv, execv_hook);
ENTRY_BODY int execv_hook(const char *path, char *const argv[]) {
  return execve(path, argv, environ);
}

WIPED_ENTRY(execvp, execvp_hook);
ENTRY_BODY int execvp_hook(const char *file, char *const argv[]) {
  return execvpe(file, argv, environ);
}

typedef int exec_function(const char *, char *const[], char *const[]);

static int exec_with_list(exec_function *exec, const char *file,
                          const char *first, va_list rest, bool envp_follows) {
  size_t count = 1;
  va_list counting;
  va_copy(counting, rest);
  for (const char *argument = first; argument;
       argument = va_arg(counting, const char *))
    count++;
  va_end(counting);
  char *argv[count];
  argv[0] = (char *)first;
  for (size_t i = 1; i < count; i++)
    argv[i] = va_arg(rest, char *);
  return exec(file, argv, envp_follows ? va_arg(rest, char **) : environ);
}

#define DEFINE_LIST_EXEC(name, exec, envp_follows)                             \
  WIPED_ENTRY(name, name##_hook);                                              \
  ENTRY_BODY int name##_hook(const char *file, const char *first, ...) {       \
    va_list rest;                                                              \
    va_start(rest, first);                                                     \
    int result = exec_with_list(exec, file, first, rest, envp_follows);        \
    va_end(rest);                                                              \
    return result;                                                             \
  }
DEFINE_LIST_EXEC(execl, execve, false)
DEFINE_LIST_EXEC(execle, execve, true)
DEFINE_LIST_EXEC(execlp, execvpe, false)

#define DEFINE_SPAWN(name, search_path)                                        \
  EXPORT int name(pid_t *pid, const char *file,                                \
                  const posix_spawn_file_actions_t *actions,                   \
                  const posix_spawnattr_t *attributes, char *const argv[],     \
                  char *const envp[]) {                                        \
    char target[PATH_MAX];                                                     \
    pid_t child;                                                               \
    REPAIR_ENVIRONMENT(fixed, envp, NULL);                                     \
    int error = NEXT(name)(pid ? pid : &child, file, actions, attributes,      \
                           argv, fixed);                                       \
    if (!error && locate(file, search_path, target))                           \
      record_for(pid ? *pid : child, "spawned", target);                       \
    return error;                                                              \
  }
DEFINE_SPAWN(posix_spawn, false)
DEFINE_SPAWN(posix_spawnp, true)

/* These spawn through libc's inside, with `environ`. It is swapped only if the
 * program scrubbed it. */
#define WITH_REPAIRED_ENVIRON(call)                                            \
  char **own = environ;                                                        \
  REPAIR_ENVIRONMENT(fixed, own, NULL);                                        \
  if (fixed == own)                                                            \
    return call;                                                               \
  environ = (char **)fixed;                                                    \
  __typeof__(call) result = call;                                              \
  environ = own;                                                               \
  return result

EXPORT int system(const char *command) {
  WITH_REPAIRED_ENVIRON(NEXT(system)(command));
}

EXPORT FILE *popen(const char *command, const char *mode) {
  WITH_REPAIRED_ENVIRON(NEXT(popen)(command, mode));
}

void exec_prepare(void) {
  (void)NEXT(execve), (void)NEXT(execvpe), (void)NEXT(fexecve);
}
