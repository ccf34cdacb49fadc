#include "functions.h"

#include "base/text.h"
#include "entries.h"

const struct type_info types[] = {
#define TYPE(name, words, traits) {words, traits},
#include "types.def"
};

#define ARG(n) {BY_VALUE, n, 0}
#define OUT(n) {BY_POINTER, n, 0}
#define FIELD(n, i) {BY_POINTER, n, i}
#define STACK(i) {BY_VALUE, REGISTER_WORDS + i, 0}
#define BYTES(...) {__VA_ARGS__}
#define NO_SIZE                                                                \
  {                                                                            \
    {                                                                          \
      .form = ABSENT                                                           \
    }                                                                          \
  }
#define NO_DEVICE {.form = OF_NO_DEVICE}
#define CURRENT_DEVICE {.form = OF_THREAD}
#define DEVICE_OF(type, n) {OF_HANDLE, n, type}
#define DEVICE_IN_PROPERTIES(n) {.form = OF_PROPERTIES, .word = n}

#define ACQUIRES(function, type, handle, size, device)                         \
  {#function, CREATES_HANDLE, type, handle, size, device},
#define RETAINS(function, type, handle, size)                                  \
  {#function, ADDS_REFERENCE, type, handle, size, NO_DEVICE},
#define RELEASES(function, type, handle)                                       \
  {#function, DROPS_REFERENCE, type, handle, NO_SIZE, NO_DEVICE},
/* Of these, only hsa_init and hsa_shut_down have a handle. */
#define SPECIAL(function, what)                                                \
  {.name = #function, .action = what, .type = HSA_RUNTIME},

const struct function functions[FUNCTION_COUNT] = {
#include "table.def"
};

const struct function *function_named(const char *name) {
  for (size_t i = 0; i < FUNCTION_COUNT; i++) {
    if (functions[i].name[0] == name[0] && same_text(functions[i].name, name)) {
      return &functions[i];
    }
  }
  return NULL;
}
