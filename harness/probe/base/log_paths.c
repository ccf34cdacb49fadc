#include "base/log_paths.h"

#include "base/clock.h"
#include "base/files.h"
#include "base/process.h"

#include <sys/syscall.h>

void log_path(struct text *path, const char *name) {
  text_add(path, settings.folder);
  text_add(path, "/");
  text_add(path, name);
}

/* Adds FOLDER/NAME.PID, which is how a runtime names its log. */
static void own_log_path(struct text *path, const char *name) {
  log_path(path, name);
  text_add(path, ".");
  text_add_number(path, (uint64_t)current_pid());
}

void unique_log_path(struct text *path, const char *name) {
  own_log_path(path, name);
  text_add(path, ".");
  text_add_number(path, monotonic_nanoseconds());
}

void retire_log(const char *name) {
  char old_buffer[LOG_PATH_MAX];
  struct text old_path = TEXT_IN(old_buffer);
  own_log_path(&old_path, name);
  if (!file_allows(old_path.data, F_OK)) {
    return;
  }
  char new_buffer[LOG_PATH_MAX];
  struct text new_path = TEXT_IN(new_buffer);
  unique_log_path(&new_path, name);
  syscall(SYS_renameat, AT_FDCWD, old_path.data, AT_FDCWD, new_path.data);
}
