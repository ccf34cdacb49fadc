/* A mock of libdrm.so, the library beneath HIP. */
#include <stdlib.h>
#include <unistd.h>

static void *volatile sink;

/* It is libc that calls the allocator here. */
void drm_open(void) {
  sink = getcwd(NULL, 1002);
  sink = NULL;
}

/* Loses the only pointer to `block`, inside a block of its own. */
void drm_hold(void *block) {
  void *volatile *holder = malloc(109);
  holder[0] = block;
  sink = (void *)holder;
  sink = NULL;
}
