/* usage: loads_library LIBRARY
 * A plain program that loads a library and leaks, as a Python attacher does. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

static void *volatile sink;

int main(int argc, char **argv) {
  if (argc != 2 || !dlopen(argv[1], RTLD_NOW)) {
    puts(dlerror());
    return 1;
  }
  sink = malloc(64);
  sink = NULL;
}
