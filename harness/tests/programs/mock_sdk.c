/* A mock of the rocprofiler SDK 1.0.0. It takes on tools once: the one that is
 * forced on it, and those of ROCP_TOOL_LIBRARIES. A tool's `on_marker` stands
 * for a callback that it would have registered. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../../../suites/workloads/rocprofiler_abi.h"

enum { MAX_TOOLS = 4, CONFIGURATION_LOCKED = 16 };

typedef __typeof__(rocprofiler_configure) configure_function;

static struct {
  configure_function *configure;
  rocprofiler_tool_configure_result_t hooks;
  void (*on_marker)(const char *message);
} tools[MAX_TOOLS];
static int tool_count;
static int has_started;

static void add_tool(configure_function *configure) {
  for (int i = 0; i < tool_count; i++) {
    if (tools[i].configure == configure) {
      return;
    }
  }
  if (configure && tool_count < MAX_TOOLS) {
    tools[tool_count++].configure = configure;
  }
}

static void load_tool(const char *path) {
  void *library = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
  if (!library) {
    fprintf(stderr, "F20250801 12:00:00.000000 1 mock.c:1] no tool %s\n", path);
    for (int frame = 0; frame < 40; frame++) {
      fprintf(stderr, "    @ frame %d\n", frame);
    }
    abort();
  }
  add_tool(dlsym(library, "rocprofiler_configure"));
}

/* Like the real one, this drops the last of several entries, unless a colon
 * follows it. */
static void load_listed_tools(void) {
  char list[4096];
  const char *variable = getenv("ROCP_TOOL_LIBRARIES");
  snprintf(list, sizeof list, "%s", variable ? variable : "");
  char *last_colon = strrchr(list, ':');
  if (last_colon) {
    *last_colon = '\0';
  }
  char *rest = NULL;
  for (char *path = strtok_r(list, ":", &rest); path;
       path = strtok_r(NULL, ":", &rest)) {
    load_tool(path);
  }
}

static void finalize(void) {
  for (int i = 0; i < tool_count; i++) {
    if (tools[i].hooks.finalize) {
      tools[i].hooks.finalize(tools[i].hooks.tool_data);
    }
  }
}

static void start_tool(int index) {
  static rocprofiler_client_id_t client = {sizeof client, NULL, 0};
  const rocprofiler_tool_configure_result_t *result =
      tools[index].configure(10000, "1.0.0", 0, &client);
  if (!result) {
    /* The tool has declined. */
    return;
  }
  tools[index].hooks = *result;
  Dl_info tool;
  dladdr(tools[index].configure, &tool);
  void *library = dlopen(tool.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  tools[index].on_marker = dlsym(library, "on_marker");
  result->initialize(NULL, result->tool_data);
}

/* An application's first call of a runtime leads here. */
void mock_sdk_start(void) {
  has_started = 1;
  load_listed_tools();
  for (int i = 0; i < tool_count; i++) {
    start_tool(i);
  }
  atexit(finalize);
}

void mock_sdk_trace(const char *message) {
  for (int i = 0; i < tool_count; i++) {
    if (tools[i].on_marker) {
      tools[i].on_marker(message);
    }
  }
}

int rocprofiler_is_initialized(int *state) {
  *state = has_started;
  return 0;
}

int rocprofiler_force_configure(configure_function *configure) {
  puts("force_configure");
  if (has_started) {
    return CONFIGURATION_LOCKED;
  }
  add_tool(configure);
  mock_sdk_start();
  return 0;
}
