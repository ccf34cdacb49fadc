/* A project's own code, in a folder that is named like one of libstdc++. */
#include <stdlib.h>

static void *volatile sink;

void grow_pool(void) { sink = malloc(17); }

void grow_index(void) { sink = malloc(19); }

int main(void) {
  grow_pool();
  grow_index();
  sink = NULL;
  return 0;
}
