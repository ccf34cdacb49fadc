/* The FNV-1a hash. Each call carries on from `hash`. */
#pragma once

#include "base/text.h"

#define EMPTY_HASH 0xcbf29ce484222325
#define FNV_PRIME 0x100000001b3

static inline uint64_t hash_bytes(uint64_t hash, const void *start,
                                  size_t length) {
  const unsigned char *bytes = start;
  for (size_t i = 0; i < length; i++) {
    hash = (hash ^ bytes[i]) * FNV_PRIME;
  }
  return hash;
}

/* The NUL counts, so that the border between two strings does. */
static inline uint64_t hash_text(uint64_t hash, const char *string) {
  return hash_bytes(hash, string, length_of(string) + 1);
}
