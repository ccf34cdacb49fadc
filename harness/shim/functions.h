/* table.def and types.def as data. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum trait {
  /* A runtime may hold references of its own to such a handle. */
  IS_COUNTED = 1,
  /* The last hsa_shut_down releases it. */
  ENDS_WITH_HSA = 2,
};

enum type {
#define TYPE(name, words, traits) name,
#include "types.def"
#undef TYPE
};

struct type_info {
  const char *words;
  unsigned traits;
};

extern const struct type_info types[];

enum action {
  CREATES_HANDLE,
  ADDS_REFERENCE,
  DROPS_REFERENCE,
  SETS_DEVICE,
  SETS_CONTEXT,
  RESETS_DEVICE,
  LOOKS_UP,
  STARTS_HSA,
  STOPS_HSA,
};

/* Where a call keeps a value. `word` counts registers, then the stack. */
struct operand {
  enum { ABSENT, BY_VALUE, BY_POINTER } form;
  unsigned char word;
  unsigned char field;
};

/* How to tell the device whose reset releases a handle. */
struct device_source {
  enum { OF_NO_DEVICE, OF_THREAD, OF_HANDLE, OF_PROPERTIES } form;
  unsigned char word;
  enum type type;
};

enum { MAX_SIZE_FACTORS = 3 };

struct function {
  const char *name;
  enum action action;
  enum type type;
  struct operand handle;
  struct operand size[MAX_SIZE_FACTORS];
  struct device_source device;
};

enum {
#define FUNCTION(name, ...) INDEX_OF_##name,
#define ACQUIRES FUNCTION
#define RETAINS FUNCTION
#define RELEASES FUNCTION
#define SPECIAL FUNCTION
#include "table.def"
#undef FUNCTION
#undef ACQUIRES
#undef RETAINS
#undef RELEASES
#undef SPECIAL
  FUNCTION_COUNT
};

extern const struct function functions[FUNCTION_COUNT];

static inline size_t index_of(const struct function *function) {
  return (size_t)(function - functions);
}

/* Returns null for a name that the table does not have. */
const struct function *function_named(const char *name);
