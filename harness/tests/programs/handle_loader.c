/* A program that is not linked with HIP.
 *
 *   probe                  succeeds if it finds no sign of HIP
 *   direct LIBRARY [free]  calls hipMalloc, and perhaps hipFree, through dlsym
 *   local LIBRARY STEP...  loads a library, calls its functions, and unloads it
 *   deep LIBRARY STEP...   does so with RTLD_DEEPBIND */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stddef.h>
#include <string.h>

extern int hipStreamCreate(void **stream) __attribute__((weak));

static int finds_hip(void) {
  return hipStreamCreate || dlsym(RTLD_DEFAULT, "hipMalloc") || !dlerror() ||
         dlsym(RTLD_NEXT, "hsa_init") ||
         dlsym(dlopen(NULL, RTLD_NOW), "hipFree");
}

static int call_directly(void *library, int frees) {
  int (*allocate)(void **, size_t) = dlsym(library, "hipMalloc");
  int (*release)(void *) = dlvsym(library, "hipFree", "hip_4.2");
  void *memory;
  return allocate(&memory, 32) || (frees && release(memory));
}

int main(int argc, char **argv) {
  if (!strcmp(argv[1], "probe")) {
    return finds_hip();
  }
  int flags = RTLD_NOW | (strcmp(argv[1], "deep") ? 0 : RTLD_DEEPBIND);
  void *library = dlopen(argv[2], flags);
  if (!library || finds_hip()) {
    return 2;
  }
  if (!strcmp(argv[1], "direct")) {
    return call_directly(library, argc > 3);
  }
  for (int i = 3; i < argc; i++) {
    ((void (*)(void))dlsym(library, argv[i]))();
  }
  return dlclose(library);
}
