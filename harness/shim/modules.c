#include "modules.h"

#include "arena.h"
#include "base/compiler.h"
#include "base/symbols.h"
#include "base/text.h"
#include "live.h"
#include "loader.h"

static const char *const runtime_names[] = {"libamdhip64", "libhsa-runtime64",
                                            "libamd_comgr", "libhiprtc"};

enum { BUCKET_BITS = 8 };

/* These lists hold the records by their link maps. The loader's lock guards
 * them. */
static struct module *buckets[1 << BUCKET_BITS];
static _Atomic bool has_records;

static struct module **bucket_of(const struct link_map *map) {
  return &buckets[scatter((uintptr_t)map) >> (64 - BUCKET_BITS)];
}

static bool defines_tracked_function(const struct link_map *map) {
  for (size_t i = 0; i < FUNCTION_COUNT; i++) {
    if (export_of(map, functions[i].name)) {
      return true;
    }
  }
  return false;
}

/* A tool may define a tracked function in order to wrap it. A runtime also has
 * symbol versions or, as libhiprtc, at least its name. */
static bool is_runtime(const struct link_map *map) {
  if (map == loader()->shim) {
    return true;
  }
  bool may_be_runtime = *map->l_name && dynamic_value(map, DT_VERDEF);
  for (size_t i = 0; i < COUNT(runtime_names); i++) {
    may_be_runtime |= !!after_prefix(base_name(map->l_name), runtime_names[i]);
  }
  return may_be_runtime && defines_tracked_function(map);
}

static bool describes(const struct module *module, const struct link_map *map) {
  return module->map == map && module->base == map->l_addr &&
         same_text(module->path, map->l_name);
}

static struct module *known_record_of(const struct link_map *map) {
  struct module *known = *bucket_of(map);
  while (known && !describes(known, map)) {
    known = known->next;
  }
  return known;
}

static struct module *record_of(const struct link_map *map,
                                const unsigned char *unwind_index) {
  struct module *known = known_record_of(map);
  if (known) {
    return known;
  }
  size_t path_size = length_of(map->l_name) + 1;
  struct module *module = arena_take(sizeof *module + path_size);
  if (!module) {
    live_note_loss();
    return NULL;
  }
  struct text path = text_in(module->path, path_size);
  text_add(&path, map->l_name);
  module->map = map;
  module->base = map->l_addr;
  module->unwind_index = unwind_index;
  module->is_runtime = is_runtime(map);
  module->has_asan = export_of(map, "__asan_init") != NULL;
  module->next = *bucket_of(map);
  *bucket_of(map) = module;
  has_records = true;
  return module;
}

struct search {
  uintptr_t address;
  struct module *found;
};

static int try_module(struct dl_phdr_info *info, size_t size, void *data) {
  (void)size;
  struct search *search = data;
  bool holds_address = false;
  const unsigned char *unwind_index = NULL;
  for (size_t i = 0; i < info->dlpi_phnum; i++) {
    const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
    uintptr_t start = info->dlpi_addr + segment->p_vaddr;
    if (segment->p_type == PT_LOAD) {
      holds_address |= search->address - start < segment->p_memsz;
    } else if (segment->p_type == PT_GNU_EH_FRAME) {
      unwind_index = (const unsigned char *)start;
    }
  }
  const struct link_map *map = holds_address ? link_map_of(info) : NULL;
  if (map) {
    search->found = record_of(map, unwind_index);
  }
  return holds_address;
}

struct module *module_at(uintptr_t address) {
  struct search search = {address, NULL};
  loader()->dl_iterate_phdr(try_module, &search);
  return search.found;
}

static void review_bucket(struct module **link) {
  while (*link) {
    struct module *module = *link;
    for (size_t i = 0; i < FUNCTION_COUNT; i++) {
      /* Few are set, and reading one costs far less than storing it. */
      if (module->targets[i]) {
        module->targets[i] = NULL;
      }
    }
    if (module->is_confirmed) {
      module->is_confirmed = false;
      link = &module->next;
    } else {
      module->is_unloaded = true;
      *link = module->next;
    }
  }
}

static void review_modules(void *unused) {
  (void)unused;
  for (const struct link_map *map = program_module(); map; map = map->l_next) {
    struct module *known = known_record_of(map);
    if (known) {
      known->is_confirmed = true;
    }
  }
  for (size_t i = 0; i < COUNT(buckets); i++) {
    review_bucket(&buckets[i]);
  }
}

void modules_after_unload(void) {
  if (has_records) {
    with_modules_held(review_modules, NULL);
  }
}
