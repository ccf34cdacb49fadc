#include "base/record.h"

#include "base/compiler.h"
#include "base/copies.h"
#include "base/files.h"
#include "base/log_paths.h"
#include "base/process.h"

#include <errno.h>
#include <sys/stat.h>
#include <sys/syscall.h>

/* The hole is longer than what other processes can append meanwhile. */
enum { HOLE_BYTES = 16384 };

struct event_record {
  pid_t pid;
  enum event event;
  const char *detail;
};

void record_loss(void) {
  char buffer[LOG_PATH_MAX];
  struct text path = TEXT_IN(buffer);
  log_path(&path, EVENTS_FILE);

  /* Under root the file stays open to all, for processes that give up root. */
  int permissions = syscall(SYS_geteuid) == 0 ? 0666 : 0644;
  syscall(SYS_fchmodat, AT_FDCWD, path.data, S_ISVTX | permissions);

  struct stat file;
  if (syscall(SYS_newfstatat, AT_FDCWD, path.data, &file, 0) == 0 &&
      !(file.st_mode & S_ISVTX)) {
    syscall(SYS_truncate, path.data, file.st_size + HOLE_BYTES);
  }
}

/* Appends "PID\tEVENT\tDETAIL\0\n" in one write, so that processes cannot
 * interleave. One buffer serves twice, since this may run on a small stack. */
static bool append(const struct event_record *entry) {
  char buffer[LOG_PATH_MAX];
  struct text path = TEXT_IN(buffer);
  log_path(&path, EVENTS_FILE);
  int fd = open_file(buffer, O_WRONLY | O_APPEND);
  if (fd < 0) {
    return false;
  }

  struct text head = TEXT_IN(buffer);
  text_add_number(&head, (uint64_t)entry->pid);
  text_add(&head, "\t");
  text_add(&head, event_word(entry->event));
  text_add(&head, "\t");
  struct iovec parts[] = {
      {head.data, head.length},
      {(void *)entry->detail, length_of(entry->detail)},
      {"\0\n", 2},
  };
  return write_and_close(fd, parts, COUNT(parts));
}

/* A program may have used up its descriptors, but its copy can spare one. */
static bool append_in_copy(void *entry) {
  close_file(STDIN_FILENO);
  return append(entry);
}

void record_for(pid_t pid, enum event event, const char *detail) {
  int saved_errno = errno;
  struct event_record entry = {pid, event, detail};
  errno = 0;
  bool is_written = append(&entry);
  if (!is_written && errno == EMFILE) {
    is_written = run_in_copy(append_in_copy, &entry, NO_TIME_LIMIT);
  }
  if (!is_written) {
    record_loss();
  }
  errno = saved_errno;
}

void record(enum event event, const char *detail) {
  record_for(reported_pid(), event, detail);
}
