#include "arena.h"

#include "base/files.h"

#include <stdatomic.h>
#include <sys/syscall.h>

enum { CHUNK_BYTES = 256 << 10, CACHE_LINE_BYTES = 64 };

struct chunk {
  _Atomic size_t used;
};

static struct chunk *_Atomic current;

void *arena_take(size_t size) {
  /* Threads that work on different pieces should not share a cache line. */
  size = (size + CACHE_LINE_BYTES - 1) & ~(size_t)(CACHE_LINE_BYTES - 1);
  if (size > CHUNK_BYTES / 4) {
    return map_memory(size);
  }
  for (;;) {
    struct chunk *chunk = current;
    if (chunk) {
      size_t start = atomic_fetch_add(&chunk->used, size);
      if (start + size <= CHUNK_BYTES) {
        return (char *)chunk + start;
      }
    }
    struct chunk *fresh = map_memory(CHUNK_BYTES);
    if (!fresh) {
      return NULL;
    }
    fresh->used = CACHE_LINE_BYTES;
    if (!atomic_compare_exchange_strong(&current, &chunk, fresh)) {
      syscall(SYS_munmap, fresh, (size_t)CHUNK_BYTES);
    }
  }
}
