#include "base/files.h"

#include "base/text.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>

int open_file(const char *path, int flags) {
  return (int)syscall(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC, 0666);
}

void close_file(int fd) { syscall(SYS_close, fd); }

static void discard_pending_signal(uint64_t signal_set) {
  struct timespec no_wait = {0, 0};
  syscall(SYS_rt_sigtimedwait, &signal_set, NULL, &no_wait, sizeof signal_set);
}

bool write_whole(int fd, const struct iovec *parts, size_t count) {
  size_t length = 0;
  for (size_t i = 0; i < count; i++) {
    length += parts[i].iov_len;
  }

  uint64_t size_signal = 1ULL << (SIGXFSZ - 1);
  uint64_t blocked = 0;
  syscall(SYS_rt_sigprocmask, SIG_BLOCK, &size_signal, &blocked,
          sizeof blocked);
  long written = syscall(SYS_writev, fd, parts, count);
  if (written < 0 && errno == EFBIG) {
    discard_pending_signal(size_signal);
  }
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &blocked, NULL, sizeof blocked);
  return written == (long)length;
}

bool write_and_close(int fd, const struct iovec *parts, size_t count) {
  bool is_written = write_whole(fd, parts, count);
  bool is_closed = syscall(SYS_close, fd) == 0;
  return is_written && is_closed;
}

bool file_allows(const char *path, int mode) {
  return syscall(SYS_faccessat, AT_FDCWD, path, mode) == 0;
}

bool read_link(const char *path, char *target, size_t capacity) {
  long length = syscall(SYS_readlinkat, AT_FDCWD, path, target, capacity - 1);
  target[length < 0 ? 0 : length] = '\0';
  return length > 0;
}

void descriptor_path(int fd, char path[DESCRIPTOR_PATH_MAX]) {
  struct text text = text_in(path, DESCRIPTOR_PATH_MAX);
  text_add(&text, "/proc/self/fd/");
  text_add_number(&text, (uint64_t)fd);
}

struct mapped_file map_file(const char *path) {
  struct mapped_file file = {NULL, NULL};
  int fd = open_file(path, O_RDONLY);
  if (fd < 0) {
    return file;
  }
  long size = syscall(SYS_lseek, fd, 0L, SEEK_END);
  if (size > 0) {
    long start = syscall(SYS_mmap, NULL, size, PROT_READ, MAP_PRIVATE, fd, 0L);
    if (start != -1) {
      file.start = (const char *)start;
      file.end = file.start + size;
    }
  }
  close_file(fd);
  return file;
}

void unmap_file(struct mapped_file file) {
  if (file.start) {
    syscall(SYS_munmap, file.start, file.end - file.start);
  }
}

void *map_memory(size_t size) {
  long start = syscall(SYS_mmap, NULL, size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0L);
  return start == -1 ? NULL : (void *)start;
}
