#include "base/disk_space.h"

#include "base/files.h"
#include "base/log_paths.h"
#include "base/record.h"

#include <errno.h>
#include <sys/syscall.h>

int create_log(const char *path) {
  int fd = open_file(path, O_WRONLY | O_CREAT | O_APPEND);
  if (fd < 0 && (errno == ENOSPC || errno == EDQUOT)) {
    record_loss();
  }
  return fd;
}

/* Really writing a block shows whether a write will fail, under a quota too. */
void confirm_disk_space(void) {
  static const char block[4096] = {0};
  char buffer[LOG_PATH_MAX];
  struct text path = TEXT_IN(buffer);
  unique_log_path(&path, ".space");
  int fd = create_log(path.data);
  if (fd < 0) {
    return;
  }
  struct iovec content = {(void *)block, sizeof block};
  if (!write_and_close(fd, &content, 1)) {
    record_loss();
  }
  syscall(SYS_unlinkat, AT_FDCWD, path.data, 0);
}
