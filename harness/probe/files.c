/* Files and mappings through raw system calls. */
#include "probe.h"

#include <signal.h>
#include <sys/mman.h>

int open_file(const char *path, int flags) {
  return (int)syscall(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC, 0666);
}

void close_file(int fd) { syscall(SYS_close, fd); }

/* Whether all of it was written. Past RLIMIT_FSIZE it fails, without the signal
 * that would kill the program. */
bool write_whole(int fd, const struct iovec *parts, size_t count) {
  uint64_t too_large = 1ULL << (SIGXFSZ - 1), blocked = 0;
  size_t length = 0;
  for (size_t i = 0; i < count; i++)
    length += parts[i].iov_len;
  syscall(SYS_rt_sigprocmask, SIG_BLOCK, &too_large, &blocked, sizeof blocked);
  long written = syscall(SYS_writev, fd, parts, count);
  if (written < 0 && errno == EFBIG)
    syscall(SYS_rt_sigtimedwait, &too_large, NULL, &(struct timespec){0, 0},
            sizeof too_large);
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &blocked, NULL, sizeof blocked);
  return written == (long)length;
}

bool file_allows(const char *path, int mode) {
  return syscall(SYS_faccessat, AT_FDCWD, path, mode) == 0;
}

bool read_link(const char *path, char *target, size_t capacity) {
  long length = syscall(SYS_readlinkat, AT_FDCWD, path, target, capacity - 1);
  target[length < 0 ? 0 : length] = '\0';
  return length > 0;
}

struct mapped_file map_file(const char *path) {
  struct mapped_file file = {NULL, NULL};
  int fd = open_file(path, O_RDONLY);
  if (fd < 0)
    return file;
  long size = syscall(SYS_lseek, fd, 0L, SEEK_END);
  long start =
      size > 0 ? syscall(SYS_mmap, NULL, size, PROT_READ, MAP_PRIVATE, fd, 0L)
               : -1;
  close_file(fd);
  if (start != -1)
    file =
        (struct mapped_file){(const char *)start, (const char *)start + size};
  return file;
}

void unmap_file(struct mapped_file file) {
  if (file.start)
    syscall(SYS_munmap, file.start, file.end - file.start);
}

/* The mapping that holds `address`, or an empty range. */
struct address_range mapping_around(uintptr_t address) {
  struct address_range found = {0, 0};
  uintptr_t bounds[2] = {0, 0};
  size_t field = 0;
  char chunk[512];
  int fd = open_file("/proc/self/maps", O_RDONLY);
  if (fd < 0)
    return found;
  for (long size;
       !found.end && (size = syscall(SYS_read, fd, chunk, sizeof chunk)) > 0;)
    for (long i = 0; i < size; i++) {
      char c = chunk[i];
      if (c == '\n') {
        if (bounds[0] <= address && address < bounds[1])
          found = (struct address_range){bounds[0], bounds[1]};
        field = bounds[0] = bounds[1] = 0;
      } else if (field < 2 && (c == '-' || c == ' ')) {
        field++;
      } else if (field < 2) {
        bounds[field] =
            bounds[field] * 16 + (uintptr_t)(c <= '9' ? c - '0' : c - 'a' + 10);
      }
    }
  close_file(fd);
  return found;
}

/* A number from this thread's status file in /proc. 0 if it is not there. */
NOINLINE uint64_t status_number(const char *field) {
  char status[2048], buffer[32];
  struct text label = TEXT_IN(buffer);
  text_add(&label, "\n");
  text_add(&label, field);
  text_add(&label, ":\t");
  int fd = open_file("/proc/thread-self/status", O_RDONLY);
  long length = syscall(SYS_read, fd, status, sizeof status - 1);
  close_file(fd);
  if (length <= 0)
    return 0;
  status[length] = '\0';
  const char *found = find_text(status, status + length, buffer);
  return found ? read_number(found + label.length) : 0;
}
