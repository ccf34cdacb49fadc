/* Reaches the definition of a function that the probe's own definition hides.
 *
 * A file says DECLARE_NEXT(close) once, and then calls NEXT(close)(fd). The
 * first use calls dlsym, which is unsafe in a signal handler or a vfork child.
 * So a hook that may run there uses RESOLVE_NEXT before main. */
#pragma once

#include <dlfcn.h>

#define DECLARE_NEXT(name) static __typeof__(name) *next_##name
#define NEXT(name) ((__typeof__(name) *)find_next((void **)&next_##name, #name))
#define RESOLVE_NEXT(name) ((void)NEXT(name))

static inline void *find_next(void **known, const char *name) {
  if (!*known) {
    *known = dlsym(RTLD_NEXT, name);
  }
  return *known;
}
