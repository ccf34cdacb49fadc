/* Whether the runtime sees what this process allocates. Unlike the canary, this
 * is cheap enough for every process. */
#include "probe.h"

#include <pthread.h>
#include <stdlib.h>

bool runtime_owns_malloc(void) {
  /* A program that has the runtime inside it may have another malloc there too.
   */
  if (runtime.module != _r_debug.r_map &&
      module_around(malloc) == runtime.module)
    return runtime.owns != NULL;
  void *volatile block = malloc(1);
  bool owned = runtime.owns && runtime.owns(block);
  free(block);
  return owned;
}

/* The runtime's thread variables, which lie at the same distance from every
 * thread's handle. */
static uintptr_t variables_offset, variables_size;

static int find_thread_variables(struct dl_phdr_info *module, size_t size,
                                 void *unused) {
  (void)size, (void)unused;
  if (module->dlpi_addr != runtime.module->l_addr)
    return 0;
  variables_offset =
      (uintptr_t)module->dlpi_tls_data - (uintptr_t)pthread_self();
  for (const ElfW(Phdr) *segment = module->dlpi_phdr;
       segment < module->dlpi_phdr + module->dlpi_phnum; segment++)
    if (segment->p_type == PT_TLS && module->dlpi_tls_data)
      variables_size = segment->p_memsz;
  return 1;
}

void tracking_prepare(void) {
  if (checking_leaks())
    dl_iterate_phdr(find_thread_variables, NULL);
}

/* False if __lsan_disable was left on, or if that cannot be told. No call
 * reveals the runtime's count of them, but it is the thread variable that goes
 * from STEPS to 0 while we add and take back as many. */
NOINLINE bool runtime_tracks_this_thread(void) {
  enum { STEPS = 77, MAX_CANDIDATES = 16 };
  uintptr_t start = (uintptr_t)pthread_self() + variables_offset;
  if (!runtime.disable || !runtime.enable)
    return false;

  const volatile int *candidates[MAX_CANDIDATES];
  size_t count = 0;
  for (int step = 0; step < STEPS; step++)
    runtime.disable();
  for (const volatile int *word = (const int *)start;
       (uintptr_t)(word + 1) <= start + variables_size; word++)
    if (*word == STEPS && count < MAX_CANDIDATES)
      candidates[count++] = word;
  for (int step = 0; step < STEPS; step++)
    runtime.enable();
  while (count)
    if (*candidates[--count] == 0)
      return true;
  return false;
}
