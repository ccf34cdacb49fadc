#include "hooks/growth.h"

#include "base/checkpoint.h"
#include "base/compiler.h"
#include "base/files.h"
#include "base/log_paths.h"
#include "base/process.h"
#include "hooks/handles.h"
#include "leak/heap.h"
#include "leak/runtime.h"

#include <errno.h>
#include <sys/syscall.h>

/* harness reads the whole list before it answers. */
enum { REPLY_PATIENCE_MS = 10 * 60 * 1000 };

/* Once a list is missing, later ones are of no use, and may take as long. */
static bool has_failed;

/* harness notices a list that is missing or cut short. */
static void list_handles(unsigned cycle) {
  char buffer[LOG_PATH_MAX];
  struct text path = TEXT_IN(buffer);
  log_path(&path, LIVE_HANDLES_PREFIX);
  text_add_number(&path, cycle);
  handles_write_list(path.data);
}

EXPORT void hrn_q7_list_heap(unsigned cycle);

void hrn_q7_list_heap(unsigned cycle) {
  if (has_failed || !in_own_process() || !process_checks_leaks()) {
    return;
  }
  int saved_errno = errno;
  list_handles(cycle);
  enum heap_state state = heap_list(cycle);
  has_failed = state != HEAP_STATE_LISTED;
  char buffer[64];
  struct text detail = TEXT_IN(buffer);
  text_add_number(&detail, cycle);
  text_add(&detail, " ");
  text_add(&detail, heap_state_word(state));
  struct checkpoint_request request = {
      .checkpoint = CHECKPOINT_HEAP_LISTED,
      .detail = detail.data,
      .patience_ms = REPLY_PATIENCE_MS,
  };
  enum reply reply;
  checkpoint_ask(&request, &reply);
  errno = saved_errno;
}

/* The request is a link whose target is the cycle's number, so that it appears
 * whole. Its removal tells the supervisor to go on. */
void growth_serve_request(void) {
  char buffer[LOG_PATH_MAX];
  struct text path = TEXT_IN(buffer);
  log_path(&path, HEAP_REQUEST_PREFIX);
  text_add_number(&path, (uint64_t)process.pid);
  char cycle[16];
  if (read_link(path.data, cycle, sizeof cycle)) {
    hrn_q7_list_heap((unsigned)read_number(cycle));
    syscall(SYS_unlinkat, AT_FDCWD, path.data, 0);
  }
}
