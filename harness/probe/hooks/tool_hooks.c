#include "hooks/tool_hooks.h"

#include "base/compiler.h"
#include "base/files.h"
#include "base/record.h"
#include "hooks/borrowed.h"

#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/syscall.h>

typedef int attach_hook(void *detach, void *contexts, uint64_t count,
                        void *data);
typedef void detach_hook(void *data);

/* This is the SDK's rocprofiler_tool_configure_attach_result_t. */
struct hooks {
  size_t size;
  attach_hook *attach;
  detach_hook *detach;
  void *data;
};

typedef struct hooks *configure_function(uint32_t version, const char *name,
                                         uint32_t priority, void *client);

struct entry_points {
  configure_function *configure;
  attach_hook *attach;
  detach_hook *detach;
};

enum { MAX_TOOLS = 8 };

/* These are the tools' own functions. A tool keeps the first free place. */
static struct {
  configure_function *_Atomic configure;
  attach_hook *attach;
  detach_hook *detach;
} tools[MAX_TOOLS];

/* These are the functions that stand in for those of each tool. */
static const struct entry_points watchers[MAX_TOOLS];

/* These are the paths of the tools, by which the events name them. */
static const char *paths[MAX_TOOLS];

static NOINLINE int watch_attach(size_t tool, void *detach, void *contexts,
                                 uint64_t count, void *data) {
  record(EVENT_ATTACHING, paths[tool]);
  void *interrupted = borrowed_call_begins();
  int result = tools[tool].attach(detach, contexts, count, data);
  borrowed_call_ends(interrupted);
  return result;
}

static NOINLINE void watch_detach(size_t tool, void *data) {
  record(EVENT_DETACHING, paths[tool]);
  void *interrupted = borrowed_call_begins();
  tools[tool].detach(data);
  borrowed_call_ends(interrupted);
  record(EVENT_DETACHED, paths[tool]);
}

/* The kernel says whether a word can be written, by writing the signal mask
 * there. */
static bool is_writable(size_t *word) {
  size_t value = *word;
  if (syscall(SYS_rt_sigprocmask, SIG_BLOCK, NULL, word, _NSIG / 8) != 0) {
    return false;
  }
  *word = value;
  return true;
}

/* A copy of hooks on the heap would change who points to that block, so only
 * constant ones are copied. Returns null if that fails. */
static struct hooks *make_writable(struct hooks *hooks) {
  if (is_writable(&hooks->size)) {
    return hooks;
  }
  size_t size = hooks->size > sizeof *hooks ? hooks->size : sizeof *hooks;
  char *copy = map_memory(size);
  for (size_t i = 0; copy && i < size; i++) {
    copy[i] = ((const char *)hooks)[i];
  }
  return (struct hooks *)copy;
}

static struct hooks *insert_watchers(size_t tool, struct hooks *own) {
  bool has_detach = own && own->detach;
  record(has_detach ? EVENT_HAS_DETACH : EVENT_HAS_NO_DETACH, paths[tool]);
  int saved_errno = errno;
  struct hooks *hooks = own ? make_writable(own) : NULL;
  errno = saved_errno;
  if (!hooks) {
    return own;
  }
  /* A tool that is asked again may give the same hooks again. */
  if (hooks->attach && hooks->attach != watchers[tool].attach) {
    tools[tool].attach = hooks->attach;
    hooks->attach = watchers[tool].attach;
  }
  if (hooks->detach && hooks->detach != watchers[tool].detach) {
    tools[tool].detach = hooks->detach;
    hooks->detach = watchers[tool].detach;
  }
  return hooks;
}

/* Prevents a tail call. harness knows a hook's stack by a frame of the probe's,
 * and a hook without a frame pointer makes the unwinder skip one. */
#define KEEP_FRAME() __asm__ volatile("")

/* C has no closures, and the hooks' data stays the tool's own. So each place in
 * `tools` has functions of its own. */
#define DEFINE_WATCHERS(tool)                                                  \
  static struct hooks *configure_##tool(uint32_t version, const char *name,    \
                                        uint32_t priority, void *client) {     \
    configure_function *configure = tools[tool].configure;                     \
    return insert_watchers(tool, configure(version, name, priority, client));  \
  }                                                                            \
  static int attach_##tool(void *detach, void *contexts, uint64_t count,       \
                           void *data) {                                       \
    int result = watch_attach(tool, detach, contexts, count, data);            \
    KEEP_FRAME();                                                              \
    return result;                                                             \
  }                                                                            \
  static void detach_##tool(void *data) {                                      \
    watch_detach(tool, data);                                                  \
    KEEP_FRAME();                                                              \
  }
#define WATCHERS(tool) {configure_##tool, attach_##tool, detach_##tool}

DEFINE_WATCHERS(0)
DEFINE_WATCHERS(1)
DEFINE_WATCHERS(2)
DEFINE_WATCHERS(3)
DEFINE_WATCHERS(4)
DEFINE_WATCHERS(5)
DEFINE_WATCHERS(6)
DEFINE_WATCHERS(7)

static const struct entry_points watchers[MAX_TOOLS] = {
    WATCHERS(0), WATCHERS(1), WATCHERS(2), WATCHERS(3),
    WATCHERS(4), WATCHERS(5), WATCHERS(6), WATCHERS(7),
};

void *watch_tool_hooks(void *configure_attach) {
  Dl_info module;
  const char *path = dladdr(configure_attach, &module) ? module.dli_fname : "";
  for (size_t tool = 0; tool < MAX_TOOLS; tool++) {
    configure_function *found = NULL;
    bool was_free = atomic_compare_exchange_strong(&tools[tool].configure,
                                                   &found, configure_attach);
    if (was_free || found == configure_attach) {
      paths[tool] = path;
      return watchers[tool].configure;
    }
  }
  /* No detach of this tool will be seen, which leaves the test unchecked. */
  record(EVENT_HAS_DETACH, path);
  return configure_attach;
}
