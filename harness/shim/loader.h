/* The loader's own functions, and its list of modules. The shim calls libc's
 * directly, since a sanitizer's interceptors may not be ready, and since its
 * own lookups are none of the probe's business. */
#pragma once

#include <dlfcn.h>
#include <link.h>
#include <stdbool.h>

struct loader {
  /* These are the definitions that the shim's own hide. */
  __typeof__(dlsym) *next_dlsym;
  __typeof__(dlvsym) *next_dlvsym;
  __typeof__(dlclose) *next_dlclose;
  /* These are libc's. */
  __typeof__(dlsym) *dlsym;
  __typeof__(dlopen) *dlopen;
  __typeof__(dlclose) *dlclose;
  __typeof__(dl_iterate_phdr) *dl_iterate_phdr;
  const struct link_map *shim;
};

const struct loader *loader(void);

/* Calls `work` while no module can be added to the list or taken from it. */
void with_modules_held(void (*work)(void *), void *argument);

/* Returns the entry of the loader's list that `info` describes, or null. */
const struct link_map *link_map_of(const struct dl_phdr_info *info);

/* Returns the module's own definition of an exported name, or null. */
void *export_of(const struct link_map *module, const char *name);

/* Returns the value of an entry in the module's dynamic section, or 0. */
uintptr_t dynamic_value(const struct link_map *module, ElfW(Sxword) tag);
