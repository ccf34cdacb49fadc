#include "leak/planted.h"

#include "base/compiler.h"
#include "base/symbols.h"
#include "leak/runtime.h"

#include <stdint.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define WEAK __attribute__((weak, visibility("default")))
extern void *operator_new(size_t size) __asm__("_Znwm") WEAK;
extern void operator_delete(void *block) __asm__("_ZdlPv") WEAK;
extern void __ubsan_handle_add_overflow(void *, uintptr_t, uintptr_t) WEAK;

enum { BLOCK_BYTES = 24 };

void forbid(int resource) {
  const struct rlimit nothing = {0, 0};
  syscall(SYS_prlimit64, 0, resource, &nothing, NULL);
}

/* Returns whether `module` defines them all. */
static bool find_all(const struct link_map *module,
                     const struct symbol_request *requests, size_t count) {
  find_symbols(module, SHT_DYNSYM, requests, count);
  if (!*(void **)requests[0].slot) {
    find_symbols(module, SHT_SYMTAB, requests, count);
  }
  for (size_t i = 0; i < count; i++) {
    if (!*(void **)requests[i].slot) {
      return false;
    }
  }
  return true;
}

bool plant_use_after_free(void) {
  void (*check_load)(uintptr_t address) = NULL;
  const struct symbol_request request = {"__asan_load1", &check_load};
  if (!find_all(runtime.module, &request, 1)) {
    return false;
  }
  /* The report calls the program's own hooks, which are to leave no trace. */
  forbid(RLIMIT_NOFILE);
  void *volatile block = malloc(BLOCK_BYTES);
  volatile uintptr_t address = (uintptr_t)block;
  free(block);
  /* Without a quarantine, this brings the freed block back to life. */
  block = malloc(BLOCK_BYTES);
  check_load(address);
  return true;
}

/* To TSan a fiber is a thread, but one whose turn does not depend on timing. */
bool plant_data_race(void) {
  enum { WITHOUT_SYNCHRONIZATION = 1 };
  void *(*create_fiber)(unsigned flags) = NULL;
  void (*switch_to_fiber)(void *fiber, unsigned flags) = NULL;
  void (*check_store)(void *address, void *code) = NULL;
  const struct symbol_request requests[] = {
      {"__tsan_create_fiber", &create_fiber},
      {"__tsan_switch_to_fiber", &switch_to_fiber},
      {"__tsan_write8_pc", &check_store},
  };
  if (!find_all(runtime.module, requests, COUNT(requests))) {
    return false;
  }
  forbid(RLIMIT_NOFILE);
  /* The accesses count as the program's, so that its rules apply to them. */
  char *code = (char *)getauxval(AT_ENTRY) + 1;
  uint64_t shared = 0;
  void *fiber = create_fiber(0);
  check_store(&shared, code);
  switch_to_fiber(fiber, WITHOUT_SYNCHRONIZATION);
  check_store(&shared, code + 1);
  return true;
}

/* These are the forms in which compilers describe a check to UBSan. */
struct checked_type {
  uint16_t kind;
  uint16_t width_and_sign;
  char name[8];
};
struct check_site {
  const char *file;
  uint32_t line;
  uint32_t column;
  const struct checked_type *types[2];
};

const struct link_map *ubsan_module(void) {
  const struct link_map *module = module_around(__ubsan_handle_add_overflow);
  return module ? module : module_around(runtime.ubsan_handler);
}

/* There are several kinds, since a rule may rightly switch one of them off. */
bool plant_undefined_behavior(void) {
  enum { INTEGER = 0, SIGNED_32_BITS = 5 << 1 | 1 };
  static const struct checked_type type = {INTEGER, SIGNED_32_BITS, "'int'"};
  void (*overflow)(struct check_site *, uintptr_t, uintptr_t) = NULL;
  void (*bad_index)(struct check_site *, uintptr_t) = NULL;
  void (*bad_length)(struct check_site *, uintptr_t) = NULL;
  const struct symbol_request requests[] = {
      {"__ubsan_handle_add_overflow", &overflow},
      {"__ubsan_handle_out_of_bounds", &bad_index},
      {"__ubsan_handle_vla_bound_not_positive", &bad_length},
  };
  if (!find_all(ubsan_module(), requests, COUNT(requests))) {
    return false;
  }
  overflow(&(struct check_site){PLANTED_FILE, 1, 1, {&type, &type}}, INT32_MAX,
           1);
  bad_index(&(struct check_site){PLANTED_FILE, 2, 1, {&type, &type}}, 1);
  bad_length(&(struct check_site){PLANTED_FILE, 3, 1, {&type, &type}}, 0);
  return true;
}

const struct link_map *allocator_module(enum allocator allocator) {
  return module_around(allocator == MALLOC ? (void *)malloc
                                           : (void *)operator_new);
}

static volatile int runtime_allocations;

static void count_allocation(const volatile void *block, size_t size) {
  (void)block;
  (void)size;
  runtime_allocations++;
}

static void ignore_release(const volatile void *block) { (void)block; }

/* Counting accepts a wrapper that puts a header before each block. It exposes
 * a pool, even one whose memory comes from the runtime. */
bool try_allocator(enum allocator allocator, bool *is_served_by_runtime) {
  enum { BLOCKS = 16 };
  int (*install_hooks)(__typeof__(count_allocation) *,
                       __typeof__(ignore_release) *) = NULL;
  const struct symbol_request request = {
      "__sanitizer_install_malloc_and_free_hooks", &install_hooks};
  void *(*allocate)(size_t) = allocator == MALLOC ? malloc : operator_new;
  void (*release)(void *) = allocator == MALLOC ? free : operator_delete;
  if (!release || !find_all(runtime.module, &request, 1) ||
      !install_hooks(count_allocation, ignore_release)) {
    return false;
  }
  for (int i = 0; i < BLOCKS; i++) {
    release(allocate(BLOCK_BYTES));
  }
  *is_served_by_runtime = runtime_allocations >= BLOCKS;
  return true;
}
