#include "hooks/exec.h"

#include "base/compiler.h"
#include "base/files.h"
#include "base/next.h"
#include "base/record.h"
#include "hooks/finish.h"
#include "hooks/locate.h"
#include "hooks/repair.h"
#include "leak/wipe.h"

#include <stdarg.h>
#include <unistd.h>

DECLARE_NEXT(execve);
DECLARE_NEXT(execvpe);
DECLARE_NEXT(fexecve);

void exec_prepare(void) {
  RESOLVE_NEXT(execve);
  RESOLVE_NEXT(execvpe);
  RESOLVE_NEXT(fexecve);
}

/* This has a frame of its own, so that its buffer is gone before the check. */
static NOINLINE bool record_next_program(const char *file, enum lookup lookup) {
  char program[PATH_MAX];
  if (!locate_program(file, lookup, program)) {
    return false;
  }
  record(EVENT_EXEC, program);
  return true;
}

/* Shells try exec along the whole PATH, so nothing happens for a file that is
 * not there. Returns whether the image was finished. */
IN_CALLERS_FRAME bool leave_image(const char *file, enum lookup lookup) {
  if (!record_next_program(file, lookup)) {
    return false;
  }
  finish_image(BY_EXEC);
  return true;
}

static int exec_failed(bool has_left_image) {
  if (has_left_image) {
    record(EVENT_RESUMED, "");
  }
  return -1;
}

WIPED_ENTRY(execve, execve_hook);
ENTRY_BODY int execve_hook(const char *path, char *const argv[],
                           char *const envp[]) {
  bool has_left_image = leave_image(path, AS_GIVEN);
  char *const *repaired = REPAIRED_ENVIRONMENT(envp, NULL);
  NEXT(execve)(path, argv, repaired);
  return exec_failed(has_left_image);
}

WIPED_ENTRY(execvpe, execvpe_hook);
ENTRY_BODY int execvpe_hook(const char *file, char *const argv[],
                            char *const envp[]) {
  bool has_left_image = leave_image(file, ALONG_PATH);
  char *const *repaired = REPAIRED_ENVIRONMENT(envp, NULL);
  NEXT(execvpe)(file, argv, repaired);
  return exec_failed(has_left_image);
}

WIPED_ENTRY(fexecve, fexecve_hook);
ENTRY_BODY int fexecve_hook(int fd, char *const argv[], char *const envp[]) {
  char path[DESCRIPTOR_PATH_MAX];
  descriptor_path(fd, path);
  bool has_left_image = leave_image(path, AS_GIVEN);
  char *const *repaired = REPAIRED_ENVIRONMENT(envp, NULL);
  NEXT(fexecve)(fd, argv, repaired);
  return exec_failed(has_left_image);
}

/* Inside libc, the rest of the family reaches the kernel without passing the
 * hooks above. So these are defined again, in terms of those hooks. */

WIPED_ENTRY(execv, execv_hook);
ENTRY_BODY int execv_hook(const char *path, char *const argv[]) {
  return execve(path, argv, environ);
}

WIPED_ENTRY(execvp, execvp_hook);
ENTRY_BODY int execvp_hook(const char *file, char *const argv[]) {
  return execvpe(file, argv, environ);
}

typedef int exec_function(const char *file, char *const argv[],
                          char *const envp[]);

enum environment_source { FROM_ENVIRON, AFTER_ARGUMENTS };

/* Calls `exec` with the arguments from `first` to the null in `rest`. */
static int exec_with_list(exec_function *exec, const char *file,
                          const char *first, va_list rest,
                          enum environment_source source) {
  size_t count_with_null = 1;
  va_list counting;
  va_copy(counting, rest);
  for (const char *argument = first; argument;
       argument = va_arg(counting, const char *)) {
    count_with_null++;
  }
  va_end(counting);

  char *argv[count_with_null];
  argv[0] = (char *)first;
  for (size_t i = 1; i < count_with_null; i++) {
    argv[i] = va_arg(rest, char *);
  }
  char **envp = source == AFTER_ARGUMENTS ? va_arg(rest, char **) : environ;
  return exec(file, argv, envp);
}

WIPED_ENTRY(execl, execl_hook);
ENTRY_BODY int execl_hook(const char *path, const char *first, ...) {
  va_list rest;
  va_start(rest, first);
  int result = exec_with_list(execve, path, first, rest, FROM_ENVIRON);
  va_end(rest);
  return result;
}

WIPED_ENTRY(execle, execle_hook);
ENTRY_BODY int execle_hook(const char *path, const char *first, ...) {
  va_list rest;
  va_start(rest, first);
  int result = exec_with_list(execve, path, first, rest, AFTER_ARGUMENTS);
  va_end(rest);
  return result;
}

WIPED_ENTRY(execlp, execlp_hook);
ENTRY_BODY int execlp_hook(const char *file, const char *first, ...) {
  va_list rest;
  va_start(rest, first);
  int result = exec_with_list(execvpe, file, first, rest, FROM_ENVIRON);
  va_end(rest);
  return result;
}
