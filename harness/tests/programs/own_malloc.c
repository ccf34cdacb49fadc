/* A correct program whose malloc never asks the runtime. */
#include <stddef.h>

#define UNCHECKED __attribute__((no_sanitize("address")))

static max_align_t arena[1 << 16];
static size_t next;

UNCHECKED void *malloc(size_t size) {
  void *block = &arena[next];
  next += size / sizeof *arena + 1;
  return block;
}

UNCHECKED void *calloc(size_t count, size_t size) {
  return malloc(count * size);
}

UNCHECKED void *realloc(void *old, size_t size) {
  char *moved = malloc(size);
  for (const volatile char *from = old; from && size; size--) {
    moved[size - 1] = from[size - 1];
  }
  return moved;
}

UNCHECKED void free(void *block) { (void)block; }

int main(int count, char **words) { return !words[count - 1]; }
