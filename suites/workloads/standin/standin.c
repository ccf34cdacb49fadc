/* The stand-in runtime: see standin.h. */
#define _GNU_SOURCE
#include "standin.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "../rocprofiler_abi.h"

enum { MAX_TOOLS = 8, SDK_VERSION = 10000 };

struct tool {
  rocprofiler_client_id_t client;
  rocprofiler_tool_configure_result_t lifecycle;
  rocprofiler_tool_configure_attach_result_t attachment;
  __typeof__(standin_on_dispatch) *on_dispatch;
  bool is_tracing;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct tool tools[MAX_TOOLS];
static size_t tool_count;
static struct tool *attached_tool;

static void finalize_tools(void) {
  pthread_mutex_lock(&lock);
  for (size_t i = 0; i < tool_count; i++) {
    tools[i].is_tracing = false;
    if (tools[i].lifecycle.finalize)
      tools[i].lifecycle.finalize(tools[i].lifecycle.tool_data);
  }
  tool_count = 0;
  pthread_mutex_unlock(&lock);
}

/* Like ROCm, it says nothing about a tool that does not load, and never unloads
 * one. */
static struct tool *configure_tool(const char *path) {
  void *library =
      tool_count < MAX_TOOLS ? dlopen(path, RTLD_LOCAL | RTLD_LAZY) : NULL;
  __typeof__(rocprofiler_configure) *configure =
      library ? dlsym(library, "rocprofiler_configure") : NULL;
  if (!configure)
    return NULL;

  uint32_t priority = (uint32_t)tool_count;
  struct tool *tool = &tools[priority];
  *tool = (struct tool){.client = {sizeof tool->client, NULL, priority},
                        .on_dispatch = dlsym(library, "standin_on_dispatch")};
  const rocprofiler_tool_configure_result_t *lifecycle =
      configure(SDK_VERSION, "1.0.0", priority, &tool->client);
  if (!lifecycle)
    return NULL;
  tool->lifecycle = *lifecycle;

  __typeof__(rocprofiler_configure_attach) *configure_attach =
      dlsym(library, "rocprofiler_configure_attach");
  const rocprofiler_tool_configure_attach_result_t *attachment =
      configure_attach
          ? configure_attach(SDK_VERSION, "1.0.0", priority, &tool->client)
          : NULL;
  if (attachment)
    tool->attachment = *attachment;
  tool_count++;
  /* Registered after the tool's static objects, so that it runs before their
   * destructors. */
  atexit(finalize_tools);
  return tool;
}

static void initialize_tool(struct tool *tool) {
  if (tool->lifecycle.initialize)
    tool->lifecycle.initialize(NULL, tool->lifecycle.tool_data);
}

void standin_init(void) {
  const char *listed = getenv("ROCP_TOOL_LIBRARIES");
  char *paths = strdup(listed ? listed : ""), *rest = NULL;
  pthread_mutex_lock(&lock);
  for (char *path = strtok_r(paths, ":", &rest); path;
       path = strtok_r(NULL, ":", &rest))
    configure_tool(path);
  for (size_t i = 0; i < tool_count; i++) {
    initialize_tool(&tools[i]);
    tools[i].is_tracing = true;
  }
  pthread_mutex_unlock(&lock);
  free(paths);
  if (!listed)
    standin_start_attach_thread();
}

static uint64_t now_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

void standin_launch(const char *name, void (*kernel)(size_t, void *),
                    size_t size, void *arguments) {
  uint64_t start = now_ns();
  for (size_t index = 0; index < size; index++)
    kernel(index, arguments);
  uint64_t end = now_ns();
  pthread_mutex_lock(&lock);
  for (size_t i = 0; i < tool_count; i++)
    if (tools[i].is_tracing && tools[i].on_dispatch)
      tools[i].on_dispatch(name, start, end);
  pthread_mutex_unlock(&lock);
}

int standin_attach(const char *tool_path) {
  pthread_mutex_lock(&lock);
  if (!attached_tool && (attached_tool = configure_tool(tool_path)))
    initialize_tool(attached_tool);
  bool can_attach = attached_tool && attached_tool->attachment.tool_attach &&
                    !attached_tool->is_tracing;
  if (can_attach) {
    attached_tool->attachment.tool_attach(NULL, NULL, 0,
                                          attached_tool->attachment.tool_data);
    attached_tool->is_tracing = true;
  }
  pthread_mutex_unlock(&lock);
  return !can_attach;
}

int standin_detach(void) {
  pthread_mutex_lock(&lock);
  bool can_detach = attached_tool && attached_tool->is_tracing;
  if (can_detach) {
    attached_tool->is_tracing = false;
    if (attached_tool->attachment.tool_detach)
      attached_tool->attachment.tool_detach(
          attached_tool->attachment.tool_data);
  }
  pthread_mutex_unlock(&lock);
  return !can_detach;
}
