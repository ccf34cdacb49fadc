#include "leak/python.h"

#include <stdlib.h>

/* This is PyObjectArenaAllocator, which is the same since Python 3.4. */
struct arena_allocator {
  void *context;
  void *(*allocate)(void *context, size_t size);
  void (*release)(void *context, void *block, size_t size);
};

extern void PyObject_SetArenaAllocator(struct arena_allocator *allocator)
    __attribute__((weak, visibility("default")));
extern int Py_IsInitialized(void) __attribute__((weak, visibility("default")));

static void *allocate(void *context, size_t size) {
  (void)context;
  return calloc(1, size);
}

static void release(void *context, void *block, size_t size) {
  (void)context;
  (void)size;
  free(block);
}

void python_prepare(void) {
  /* An interpreter that a library's constructor has started owns mapped memory
   * already, which must not reach free. */
  if (PyObject_SetArenaAllocator && Py_IsInitialized && !Py_IsInitialized()) {
    struct arena_allocator allocator = {NULL, allocate, release};
    PyObject_SetArenaAllocator(&allocator);
  }
}
