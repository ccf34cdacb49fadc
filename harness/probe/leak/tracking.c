#include "leak/tracking.h"

#include "base/compiler.h"
#include "base/symbols.h"
#include "leak/python.h"
#include "leak/runtime.h"

#include <pthread.h>
#include <stdlib.h>

/* The runtime's thread variables lie at the same distance from every thread's
 * handle. */
static uintptr_t variables_offset;
static uintptr_t variables_size;

bool runtime_owns_malloc(void) {
  /* For a shared runtime, the address of malloc tells. A program that has the
   * runtime inside it may have another malloc there too, so a block is tried.
   */
  if (runtime.module != program_module() &&
      module_around(malloc) == runtime.module) {
    return runtime.owns != NULL;
  }
  void *volatile block = malloc(1);
  bool is_owned = runtime.owns && runtime.owns(block);
  free(block);
  return is_owned;
}

static int find_thread_variables(struct dl_phdr_info *module, size_t size,
                                 void *unused) {
  (void)size;
  (void)unused;
  if (module->dlpi_addr != runtime.module->l_addr) {
    return 0;
  }
  variables_offset =
      (uintptr_t)module->dlpi_tls_data - (uintptr_t)pthread_self();
  for (size_t i = 0; i < module->dlpi_phnum; i++) {
    if (module->dlpi_phdr[i].p_type == PT_TLS && module->dlpi_tls_data) {
      variables_size = module->dlpi_phdr[i].p_memsz;
    }
  }
  return 1;
}

void tracking_prepare(void) {
  if (process_checks_leaks()) {
    dl_iterate_phdr(find_thread_variables, NULL);
    python_prepare();
  }
}

/* No call reveals how often __lsan_disable is in force. But if it is not in
 * force at all, one of the runtime's thread variables reads STEPS after that
 * many calls, and 0 after as many calls of __lsan_enable. */
NOINLINE bool runtime_tracks_this_thread(void) {
  enum { STEPS = 77, MAX_CANDIDATES = 16 };
  if (!runtime.disable || !runtime.enable) {
    return false;
  }
  uintptr_t start = (uintptr_t)pthread_self() + variables_offset;
  const volatile int *words = (const volatile int *)start;
  size_t word_count = variables_size / sizeof *words;

  for (int step = 0; step < STEPS; step++) {
    runtime.disable();
  }
  const volatile int *candidates[MAX_CANDIDATES];
  size_t count = 0;
  for (size_t i = 0; i < word_count; i++) {
    if (words[i] == STEPS && count < MAX_CANDIDATES) {
      candidates[count++] = &words[i];
    }
  }
  for (int step = 0; step < STEPS; step++) {
    runtime.enable();
  }

  for (size_t i = 0; i < count; i++) {
    if (*candidates[i] == 0) {
      return true;
    }
  }
  return false;
}
