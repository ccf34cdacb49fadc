/* The test's event file, and the names of its logs. No descriptor stays open:
 * the program may close and reuse any of them. */
#include "probe.h"

#include <sys/stat.h>
#include <time.h>

#define EVENTS "probe-events"

void log_path(struct text *path, const char *name) {
  text_add(path, settings.folder);
  text_add(path, "/");
  text_add(path, name);
}

static void own_log_path(struct text *path, const char *name) {
  log_path(path, name);
  text_add(path, ".");
  text_add_number(path, (uint64_t)current_pid());
}

/* NAME.PID.TIME, which no other image of this pid can choose. */
void unique_log_path(struct text *path, const char *name) {
  struct timespec now = {0, 0};
  syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &now);
  own_log_path(path, name);
  text_add(path, ".");
  text_add_number(path,
                  (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec);
}

/* Moves NAME.PID aside, because a runtime truncates its log when it opens it.
 */
void retire_log(const char *name) {
  char old_buffer[LOG_PATH_MAX], new_buffer[LOG_PATH_MAX];
  struct text old_path = TEXT_IN(old_buffer), new_path = TEXT_IN(new_buffer);
  own_log_path(&old_path, name);
  if (!file_allows(old_buffer, F_OK))
    return;
  unique_log_path(&new_path, name);
  syscall(SYS_renameat, AT_FDCWD, old_buffer, AT_FDCWD, new_buffer);
}

/* Says that something could not be written, in a way that takes no room: by the
 * event file's sticky bit or, where that cannot be set, by a hole at its end.
 */
void record_loss(void) {
  enum { HOLE_BYTES = 16384 }; /* more than others can append meanwhile */
  char buffer[LOG_PATH_MAX];
  struct text path = TEXT_IN(buffer);
  struct stat file;
  log_path(&path, EVENTS);
  syscall(SYS_fchmodat, AT_FDCWD, buffer,
          S_ISVTX | (syscall(SYS_geteuid) == 0 ? 0666 : 0644));
  if (syscall(SYS_newfstatat, AT_FDCWD, buffer, &file, 0) == 0 &&
      !(file.st_mode & S_ISVTX))
    syscall(SYS_truncate, buffer, file.st_size + HOLE_BYTES);
}

struct event {
  pid_t pid;
  const char *name, *detail;
};

/* Appends "PID\tEVENT\tDETAIL\0\n" in one write, so that processes cannot
 * interleave. */
static bool append(const struct event *event) {
  char buffer[LOG_PATH_MAX];
  struct text text = TEXT_IN(buffer);
  log_path(&text, EVENTS);
  int fd = open_file(buffer, O_WRONLY | O_APPEND);
  if (fd < 0)
    return false;
  text = TEXT_IN(buffer);
  text_add_number(&text, (uint64_t)event->pid);
  text_add(&text, "\t");
  text_add(&text, event->name);
  text_add(&text, "\t");
  struct iovec parts[] = {{buffer, text.length},
                          {(void *)event->detail, length_of(event->detail)},
                          {"\0\n", 2}};
  bool is_written = write_whole(fd, parts, COUNT(parts));
  /* A network file system tells of a full disk only now. */
  return syscall(SYS_close, fd) == 0 && is_written;
}

/* For a program that has used up its descriptors: a copy of it can spare one.
 */
static bool append_in_copy(void *event) {
  close_file(STDIN_FILENO);
  return append(event);
}

void record_for(pid_t pid, const char *name, const char *detail) {
  int saved_errno = errno;
  struct event event = {pid, name, detail};
  errno = 0;
  if (!append(&event) &&
      !(errno == EMFILE && run_in_copy(append_in_copy, &event, 0)))
    record_loss();
  errno = saved_errno;
}

void record(const char *event, const char *detail) {
  record_for(current_pid() == process.copy_pid ? process.pid : current_pid(),
             event, detail);
}
