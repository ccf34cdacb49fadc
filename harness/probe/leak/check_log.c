#include "leak/check_log.h"

#include "base/disk_space.h"
#include "base/files.h"
#include "base/record.h"
#include "base/text.h"

#include <sys/syscall.h>

int open_check_log(const char *path) {
  int opened = create_log(path);
  if (opened < 0 || opened > STDERR_FILENO) {
    return opened;
  }
  /* The runtime would take 1 or 2 for the standard streams. */
  int fd = (int)syscall(SYS_fcntl, opened, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  close_file(opened);
  return fd;
}

/* Returns what follows the first `needle`, or null. */
static const char *find_after(const char *start, const char *end,
                              const char *needle) {
  const char *found = find_text(start, end, needle);
  return found ? found + length_of(needle) : NULL;
}

/* Whether the log lists leaks, and as many bytes as its summary says. */
static bool lists_every_leak(struct mapped_file log) {
  uint64_t listed_bytes = 0;
  const char *rest = log.start;
  for (;;) {
    /* This matches both "Direct" and "Indirect". */
    const char *bytes = find_after(rest, log.end, "irect leak of ");
    if (!bytes) {
      break;
    }
    listed_bytes += read_number(bytes);
    rest = bytes;
  }
  if (rest == log.start) {
    return false;
  }
  const char *summary = find_text(rest, log.end, "\nSUMMARY: ");
  if (!summary) {
    return true;
  }
  const char *total_bytes = find_after(summary, log.end, "Sanitizer: ");
  return !total_bytes || read_number(total_bytes) <= listed_bytes;
}

static bool has_lost_leaks(const char *path) {
  struct mapped_file log = map_file(path);
  bool is_whole = lists_every_leak(log);
  unmap_file(log);
  return !is_whole;
}

/* A log that a full disk has cut short takes no further byte. If space was
 * freed meanwhile, the gap shows in the list of leaks. */
void confirm_check_log(const char *path, bool found_leaks) {
  /* Another thread may have closed and reused the check's own descriptor. */
  int fd = open_file(path, O_WRONLY | O_APPEND);
  if (fd < 0) {
    return;
  }
  struct iovec newline = {"\n", 1};
  if (!write_and_close(fd, &newline, 1) ||
      (found_leaks && has_lost_leaks(path))) {
    record_loss();
  }
}
