/* Finds tools and takes them through their life, in the SDK's order. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <stdatomic.h>

#include "../rocprofiler_abi.h"
#include "common.h"
#include "internal.h"

enum { MAX_TOOLS = 16, SDK_VERSION = 10000, FIRST_HANDLE = 1 << 30 };
#define SDK_VERSION_TEXT "1.0.0"

struct tool {
  __typeof__(rocprofiler_configure) *configure;
  __typeof__(rocprofiler_configure_attach) *configure_attach;
  __typeof__(standin_on_dispatch) *on_dispatch;
  __typeof__(standin_on_buffer) *on_buffer;
  rocprofiler_client_id_t client;
  rocprofiler_tool_configure_result_t lifecycle;
  rocprofiler_tool_configure_attach_result_t attachment;
  /* True from a configure that accepts to the end of finalize. */
  atomic_bool is_alive;
  atomic_bool is_tracing;
  atomic_bool has_begun_finalize;
};

/* No lock guards a tool's callbacks, since one would hide the tool's races. */
static struct tool tools[MAX_TOOLS];
static atomic_size_t tool_count;

/* Does nothing for a library that is no tool, or is known already. */
static void add_tool(void *library) {
  __typeof__(rocprofiler_configure) *configure =
      dlsym(library, "rocprofiler_configure");
  if (!configure)
    return;
  for (size_t i = 0; i < tool_count; i++)
    if (tools[i].configure == configure)
      return;
  if (tool_count == MAX_TOOLS)
    LOG(FATAL, "the stand-in has room for only %d tools", MAX_TOOLS);

  struct tool *tool = &tools[tool_count];
  tool->configure = configure;
  tool->configure_attach = dlsym(library, "rocprofiler_configure_attach");
  tool->on_dispatch = dlsym(library, "standin_on_dispatch");
  tool->on_buffer = dlsym(library, "standin_on_buffer");
  tool->client.size = sizeof tool->client;
  tool->client.handle = FIRST_HANDLE + (uint32_t)tool_count;
  tool_count++;
}

/* A tool is never unloaded. */
static void open_tool(const char *path) {
  void *library = dlopen(path, RTLD_NOLOAD | RTLD_LAZY);
  if (!library)
    library = dlopen(path, RTLD_LOCAL | RTLD_LAZY);
  if (!library)
    LOG(FATAL, "[ROCP_TOOL_LIBRARIES] error dlopening '%s'", path);
  if (!dlsym(library, "rocprofiler_configure"))
    LOG(WARNING, "[ROCP_TOOL_LIBRARIES] '%s' has no rocprofiler_configure",
        path);
  add_tool(library);
}

static void find_listed_tools(void) {
  const char *listed = getenv("ROCP_TOOL_LIBRARIES");
  char *paths = strdup(listed ? listed : ""), *rest = NULL;
  /* Like the SDK, this loses whatever follows the last colon. */
  char *last_colon = strrchr(paths, ':');
  if (last_colon)
    *last_colon = '\0';
  for (char *path = strtok_r(paths, ":", &rest); path;
       path = strtok_r(NULL, ":", &rest))
    open_tool(path);
  free(paths);
}

/* A tool may also be linked in, or preloaded as rocprofv3's is. One that is
 * visible to all makes the SDK look into every module. */
static void find_loaded_tools(void) {
  if (!dlsym(RTLD_DEFAULT, "rocprofiler_configure"))
    return;
  void *program = dlopen(NULL, RTLD_LAZY);
  add_tool(program);
  struct link_map *module = NULL;
  dlinfo(program, RTLD_DI_LINKMAP, &module);
  for (; module; module = module->l_next) {
    void *library = dlopen(module->l_name, RTLD_NOLOAD | RTLD_LAZY);
    if (library)
      add_tool(library);
  }
}

static void configure_tool(struct tool *tool, uint32_t priority) {
  const rocprofiler_tool_configure_result_t *lifecycle =
      tool->configure(SDK_VERSION, SDK_VERSION_TEXT, priority, &tool->client);
  if (!lifecycle)
    return;
  tool->lifecycle = *lifecycle;
  if (tool->configure_attach) {
    const rocprofiler_tool_configure_attach_result_t *attachment =
        tool->configure_attach(SDK_VERSION, SDK_VERSION_TEXT, priority,
                               &tool->client);
    if (attachment)
      tool->attachment = *attachment;
  }
  tool->is_alive = true;
}

static void finalize_tool(struct tool *tool) {
  if (!tool->is_alive || atomic_exchange(&tool->has_begun_finalize, true))
    return;
  tool->is_tracing = false;
  if (tool->lifecycle.finalize)
    tool->lifecycle.finalize(tool->lifecycle.tool_data);
  tool->is_alive = false;
}

static void finalize_tools(void) {
  for (size_t i = 0; i < tool_count; i++)
    finalize_tool(&tools[i]);
  buffer_join_worker();
}

/* A tool calls this to be finalized before the program ends. */
static void finalize_early(rocprofiler_client_id_t client) {
  size_t index = client.handle - FIRST_HANDLE;
  if (index < tool_count)
    finalize_tool(&tools[index]);
}

bool tools_load(void) {
  find_listed_tools();
  find_loaded_tools();
  for (uint32_t i = 0; i < tool_count; i++)
    configure_tool(&tools[i], i);

  bool has_any_accepted = false;
  for (size_t i = 0; i < tool_count; i++) {
    struct tool *tool = &tools[i];
    if (!tool->is_alive)
      continue;
    has_any_accepted = true;
    /* The SDK ignores the result too. */
    if (tool->lifecycle.initialize)
      tool->lifecycle.initialize(finalize_early, tool->lifecycle.tool_data);
    tool->is_tracing = tool->is_alive;
  }
  if (has_any_accepted) {
    buffer_start_worker();
    /* Exit handlers run in reverse. So a static object that a tool has made by
     * now outlives its finalize, and one that it makes later does not. */
    atexit(finalize_tools);
  }
  return tool_count > 0;
}

void tools_attach(void) {
  for (size_t i = 0; i < tool_count; i++) {
    struct tool *tool = &tools[i];
    if (!tool->is_alive || !tool->attachment.tool_attach)
      continue;
    tool->attachment.tool_attach(NULL, NULL, 0, tool->attachment.tool_data);
    tool->is_tracing = tool->is_alive;
  }
}

void tools_detach(void) {
  for (size_t i = 0; i < tool_count; i++) {
    struct tool *tool = &tools[i];
    if (!tool->is_alive || !tool->attachment.tool_detach)
      continue;
    tool->is_tracing = false;
    tool->attachment.tool_detach(tool->attachment.tool_data);
  }
}

void tools_announce_dispatch(const char *kernel, enum standin_phase phase) {
  for (size_t i = 0; i < tool_count; i++)
    if (tools[i].is_tracing && tools[i].on_dispatch)
      tools[i].on_dispatch(kernel, phase);
}

bool tools_want_records(void) {
  for (size_t i = 0; i < tool_count; i++)
    if (tools[i].is_tracing && tools[i].on_buffer)
      return true;
  return false;
}

void tools_deliver(const struct standin_record *records, size_t count) {
  for (size_t i = 0; i < tool_count; i++)
    if (tools[i].is_alive && tools[i].on_buffer)
      tools[i].on_buffer(records, count);
}
