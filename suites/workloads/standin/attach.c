/* The target's side of an attach: a thread for the attacher to borrow, and the
 * two functions that it calls there. */
#define _GNU_SOURCE
#include <limits.h>
#include <pthread.h>
#include <signal.h>

#include "common.h"
#include "internal.h"

enum status { SUCCESS, NOT_AVAILABLE, WRONG_TOOL, REFUSED };

static bool is_attachable;
static char attached_path[PATH_MAX];

/* The thread runs no code of its own for an attach. The details matter: the
 * mask keeps a crash from ASan's handler, and TSan sees no locking on a thread
 * that it believes to be inside pthread_cond_wait. */
static void *wait_to_be_borrowed(void *unused) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  static pthread_cond_t never_signalled = PTHREAD_COND_INITIALIZER;
  pthread_setname_np(pthread_self(), ATTACH_THREAD_NAME);
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, NULL);
  pthread_mutex_lock(&lock);
  for (;;)
    pthread_cond_wait(&never_signalled, &lock);
  return unused;
}

void attach_prepare(void) {
  is_attachable = is_switched_on("ROCP_TOOL_ATTACH");
  if (!is_attachable || is_switched_on("STANDIN_ROCM_7_1"))
    return;
  pthread_t thread;
  if (pthread_create(&thread, NULL, wait_to_be_borrowed, NULL))
    LOG(FATAL, "cannot start the thread " ATTACH_THREAD_NAME);
  pthread_detach(thread);
}

static void set_variables(const char *variables) {
  uint32_t count;
  memcpy(&count, variables, sizeof count);
  const char *name = variables + sizeof count;
  for (uint32_t i = 0; i < count; i++) {
    const char *value = name + strlen(name) + 1;
    setenv(name, value, 1);
    name = value + strlen(value) + 1;
  }
}

int rocprofiler_register_attach(const char *variables, const char *tool_path) {
  if (!is_attachable) {
    LOG(ERROR, "an attach needs ROCP_TOOL_ATTACH=1, and no tool at the start");
    return NOT_AVAILABLE;
  }
  const bool is_first = !attached_path[0];
  if (!is_first && strcmp(attached_path, tool_path)) {
    LOG(WARNING, "cannot attach %s after %s", tool_path, attached_path);
    return WRONG_TOOL;
  }
  if (variables)
    set_variables(variables);
  if (is_first) {
    snprintf(attached_path, sizeof attached_path, "%s", tool_path);
    setenv("ROCP_TOOL_LIBRARIES", tool_path, 1);
    tools_load();
  }
  tools_attach();
  return SUCCESS;
}

int rocprofiler_register_detach(void) {
  if (!attached_path[0])
    return NOT_AVAILABLE;
  if (is_switched_on("STANDIN_REFUSE_DETACH"))
    return REFUSED;
  tools_detach();
  return SUCCESS;
}
