/* Notices when a full disk, a quota or a size limit may have swallowed a
 * report. */
#include "probe.h"

int create_log(const char *path) {
  int fd = open_file(path, O_WRONLY | O_CREAT | O_APPEND);
  if (fd < 0 && (errno == ENOSPC || errno == EDQUOT))
    record_loss();
  return fd;
}

/* The runtimes ignore a failed write. Writing a block shows whether theirs will
 * fail, under a quota too. */
void confirm_room(void) {
  static const char block[4096] = {0};
  char buffer[LOG_PATH_MAX];
  struct text path = TEXT_IN(buffer);
  unique_log_path(&path, ".room");
  int fd = create_log(buffer);
  if (fd < 0)
    return;
  bool has_room =
      write_whole(fd, &(struct iovec){(void *)block, sizeof block}, 1);
  if (syscall(SYS_close, fd) != 0 || !has_room)
    record_loss();
  syscall(SYS_unlinkat, AT_FDCWD, buffer, 0);
}

/* Whether the log lists leaks, and as many bytes of them as its last line says.
 */
static bool lists_every_leak(const char *path) {
  static const char entry[] = "irect leak of ", total[] = "Sanitizer: ";
  struct mapped_file file = map_file(path);
  uint64_t listed = 0;
  const char *rest = file.start;
  for (const char *found; (found = find_text(rest, file.end, entry));)
    listed += read_number(rest = found + sizeof entry - 1);
  const char *summary = find_text(rest, file.end, "\nSUMMARY: ");
  if (summary)
    summary = find_text(summary, file.end, total);
  bool is_whole =
      rest != file.start &&
      (!summary || read_number(summary + sizeof total - 1) <= listed);
  unmap_file(file);
  return is_whole;
}

/* A log that a full disk has cut short takes no further byte, unless room was
 * made meanwhile. */
void confirm_check_log(const char *path, bool found_leaks) {
  /* Not the check's own descriptor, which another thread may have closed and
   * reused. */
  int fd = open_file(path, O_WRONLY | O_APPEND);
  if (fd < 0)
    return;
  bool has_room = write_whole(fd, &(struct iovec){"\n", 1}, 1);
  if (syscall(SYS_close, fd) != 0 || !has_room ||
      (found_leaks && !lists_every_leak(path)))
    record_loss();
}
