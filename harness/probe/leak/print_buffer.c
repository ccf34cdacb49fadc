#include "leak/print_buffer.h"

#include "base/files.h"
#include "base/symbols.h"
#include "base/text.h"
#include "leak/runtime.h"
#include "leak/variables.h"

#include <stdint.h>

/* The runtime starts with the first size. The second is only address space. */
enum { FIRST_BYTES = 64 << 10, WIDE_BYTES = 1 << 30 };
enum { MAX_CANDIDATES = 16 };

/* This is the runtime's InternalMmapVector. */
struct vector {
  char *data;
  size_t capacity;
  size_t size;
};

static struct {
  volatile struct vector *vector;
  size_t size;
} candidates[MAX_CANDIDATES];
static size_t candidate_count;
static bool has_tried;

static bool note_candidates(void *page) {
  uintptr_t *words = page;
  for (size_t i = 0; i + 2 < VARIABLES_PAGE_BYTES / sizeof *words; i++) {
    struct vector *vector = (struct vector *)&words[i];
    uintptr_t both = (uintptr_t)vector->data | vector->capacity;
    if (vector->capacity >= FIRST_BYTES && both % VARIABLES_PAGE_BYTES == 0 &&
        vector->size && vector->size < vector->capacity &&
        vector->capacity < WIDE_BYTES && candidate_count < MAX_CANDIDATES) {
      candidates[candidate_count].vector = vector;
      candidates[candidate_count++].size = vector->size;
    }
  }
  return false;
}

/* The old memory stays mapped, in case another thread is printing just now. */
static void widen(volatile struct vector *buffer) {
  char *data = map_memory(WIDE_BYTES);
  if (data) {
    for (size_t i = 0; i < buffer->size; i++) {
      data[i] = buffer->data[i];
    }
    buffer->data = data;
    buffer->capacity = WIDE_BYTES;
  }
}

typedef void print_function(const char *line);

/* A program may define this function itself, and must not notice the probe. The
 * runtime's own lies right beside its other entry points. */
static print_function *runtimes_own_print_function(void) {
  enum { NEARBY_BYTES = 64 << 10 };
  print_function *print_line = NULL;
  struct symbol_request request = {"__sanitizer_report_error_summary",
                                   &print_line};
  find_symbols(runtime.module, SHT_DYNSYM, &request, 1);
  uintptr_t lowest = (uintptr_t)runtime.set_report_fd - NEARBY_BYTES;
  return (uintptr_t)print_line - lowest < 2 * NEARBY_BYTES ? print_line : NULL;
}

/* Of all that looks like a buffer, only the right one grows with a print. */
void print_buffer_widen(void) {
  bool is_from_gcc = after_prefix(base_name(runtime.module->l_name), "libasan");
  if (has_tried || !runtime.asan_init || is_from_gcc) {
    return;
  }
  has_tried = true;
  print_function *print_line = runtimes_own_print_function();
  if (!print_line) {
    return;
  }
  print_line("");
  variables_search(note_candidates);
  print_line("");
  for (size_t i = 0; i < candidate_count; i++) {
    if (candidates[i].vector->size == candidates[i].size + 1) {
      widen(candidates[i].vector);
      return;
    }
  }
}
