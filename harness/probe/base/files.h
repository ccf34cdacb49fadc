/* Files and mappings through raw system calls, which no runtime intercepts. */
#pragma once

#include <fcntl.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/uio.h>
#include <unistd.h>

/* The bytes of a whole file. Both are null if it is empty or unreadable. */
struct mapped_file {
  const char *start;
  const char *end;
};

/* Like open(), but the descriptor never survives an exec. */
int open_file(const char *path, int flags);
void close_file(int fd);

/* Writes `parts` in one call, and returns whether all of it was written. Past
 * RLIMIT_FSIZE it fails without the signal that would kill the program. */
bool write_whole(int fd, const struct iovec *parts, size_t count);

/* Like write_whole, and then closes `fd`. A network file system tells of a full
 * disk only on closing, so that must succeed too. */
bool write_and_close(int fd, const struct iovec *parts, size_t count);

/* `mode` is as for access(). */
bool file_allows(const char *path, int mode);

/* Stores a link's target with a NUL after it. On failure, `target` is empty. */
bool read_link(const char *path, char *target, size_t capacity);

/* Stores the path below /proc that leads to whatever `fd` has open. */
enum { DESCRIPTOR_PATH_MAX = 40 };
void descriptor_path(int fd, char path[DESCRIPTOR_PATH_MAX]);

struct mapped_file map_file(const char *path);
void unmap_file(struct mapped_file file);

/* Returns zeroed memory that no leak check scans, or null. */
void *map_memory(size_t size);
