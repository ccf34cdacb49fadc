#include "hooks/throws.h"

#include "base/process.h"
#include "base/symbols.h"
#include "base/text.h"
#include "leak/modules.h"
#include "leak/runtime.h"

#define THROW "__cxa_throw"
#define RETHROW "__cxa_rethrow_primary_exception"

static void *find_after_runtime(const char *name) {
  void *found = NULL;
  const struct symbol_request request = {name, &found};
  for (const struct link_map *module = runtime.module->l_next; module && !found;
       module = module->l_next) {
    find_symbols(module, SHT_DYNSYM, &request, 1);
  }
  return found;
}

struct search {
  const char *name;
  void *found;
};

/* This is a visitor only so that it runs with the loader's list locked. */
static int search_after_runtime(struct dl_phdr_info *first, size_t size,
                                void *wanted) {
  (void)first;
  (void)size;
  struct search *search = wanted;
  search->found = find_after_runtime(search->name);
  return 1;
}

/* The result is not kept, since its library may be unloaded. */
static void *find_real(const char *name) {
  struct search search = {name, NULL};
  modules_visit(search_after_runtime, &search);
  return search.found;
}

static void throw_late(void *object, void *type, void (*destroy)(void *)) {
  __typeof__(throw_late) *real = find_real(THROW);
  real(object, type, destroy);
}

static void rethrow_late(void *object) {
  __typeof__(rethrow_late) *real = find_real(RETHROW);
  real(object);
}

void *late_thrower_for(const char *name, const void *caller) {
  bool is_throw = same_text(name, THROW);
  if (!is_throw && !same_text(name, RETHROW)) {
    return NULL;
  }
  if (!runtime.asan_init || process.main ||
      module_around(caller) != runtime.module || find_after_runtime(THROW)) {
    return NULL;
  }
  return is_throw ? (void *)throw_late : (void *)rethrow_late;
}
