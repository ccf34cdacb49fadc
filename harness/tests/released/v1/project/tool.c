/* A rocprofiler tool that leaks 100 bytes each time it detaches. */
#include <stdlib.h>

struct hooks {
  size_t size;
  int (*begin)(void);
  void (*end)(void);
  void *data;
};

static void *volatile sink;

static int succeed(void) { return 0; }

static void finalize(void) {}

static void tool_detach(void) {
  sink = malloc(100);
  sink = NULL;
}

struct hooks *rocprofiler_configure(void) {
  static struct hooks hooks = {sizeof hooks, succeed, finalize, NULL};
  return &hooks;
}

struct hooks *rocprofiler_configure_attach(void) {
  static struct hooks hooks = {sizeof hooks, succeed, tool_detach, NULL};
  return &hooks;
}
