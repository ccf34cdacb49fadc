#include "loader.h"

#include "base/compiler.h"
#include "base/symbols.h"

static struct loader found;
static _Atomic bool is_found;

void *export_of(const struct link_map *module, const char *name) {
  void *address = NULL;
  const struct symbol_request request = {name, &address};
  find_symbols(module, SHT_DYNSYM, &request, 1);
  return address;
}

static void *first_export(const struct link_map *module, const char *name) {
  void *address = NULL;
  for (; module && !address; module = module->l_next) {
    address = export_of(module, name);
  }
  return address;
}

/* Only libc and, before glibc 2.34, libdl define the name `mark`. */
static void *export_beside(const char *mark, const char *name) {
  return export_of(module_around(first_export(found.shim, mark)), name);
}

/* Threads that race here store the same values. */
static NOINLINE void find_functions(void) {
  found.shim = module_around(&found);
  found.next_dlsym = first_export(found.shim->l_next, "dlsym");
  found.next_dlvsym = first_export(found.shim->l_next, "dlvsym");
  found.next_dlclose = first_export(found.shim->l_next, "dlclose");
  found.dlsym = export_beside("dladdr1", "dlsym");
  found.dlopen = export_beside("dladdr1", "dlopen");
  found.dlclose = export_beside("dladdr1", "dlclose");
  found.dl_iterate_phdr =
      export_beside("gnu_get_libc_version", "dl_iterate_phdr");
  is_found = true;
}

const struct loader *loader(void) {
  if (!is_found) {
    find_functions();
  }
  return &found;
}

struct held_work {
  void (*work)(void *);
  void *argument;
};

static int work_once(struct dl_phdr_info *info, size_t size, void *data) {
  (void)info;
  (void)size;
  const struct held_work *held = data;
  held->work(held->argument);
  return 1;
}

void with_modules_held(void (*work)(void *), void *argument) {
  struct held_work held = {work, argument};
  loader()->dl_iterate_phdr(work_once, &held);
}

const struct link_map *link_map_of(const struct dl_phdr_info *info) {
  const struct link_map *module = program_module();
  while (module && (module->l_addr != info->dlpi_addr ||
                    module->l_name != info->dlpi_name)) {
    module = module->l_next;
  }
  return module;
}

uintptr_t dynamic_value(const struct link_map *module, ElfW(Sxword) tag) {
  for (const ElfW(Dyn) *entry = module->l_ld; entry && entry->d_tag != DT_NULL;
       entry++) {
    if (entry->d_tag == tag) {
      return entry->d_un.d_val;
    }
  }
  return 0;
}
