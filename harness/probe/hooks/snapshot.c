/* A leak check in the middle of a run, after each attach cycle of a `tool:`
 * test. The host (tool/host.rs) finds it by name, so there is no header.
 *
 * It runs in a copy of the process, which can do without a symbolizer, and
 * whose death would be no death of the program's. */
#include "base/checkpoint.h"
#include "base/compiler.h"
#include "base/copies.h"
#include "base/files.h"
#include "base/log_paths.h"
#include "base/process.h"
#include "leak/modules.h"
#include "leak/runtime.h"
#include "leak/symbolizer.h"
#include "leak/threads.h"
#include "leak/wipe.h"

#include <sys/syscall.h>

enum {
  /* The copy hangs if another thread held one of the runtime's locks. */
  COPY_PATIENCE_MS = 30000,
  /* harness reads the whole log before it answers. */
  REPLY_PATIENCE_MS = 60000,
};

/* Returns whether the log is whole. One that a full disk has cut short takes no
 * last line. */
static bool write_snapshot(void *cycle) {
  char buffer[LOG_PATH_MAX];
  struct text path = TEXT_IN(buffer);
  log_path(&path, SNAPSHOT_LOG_PREFIX);
  text_add_number(&path, *(unsigned *)cycle);
  int fd = open_file(buffer, O_WRONLY | O_CREAT | O_TRUNC);
  if (fd < 0) {
    return false;
  }
  threads_after_fork();
  threads_keep_inherited_stacks();
  mark_checking_thread();
  symbolizer_forgo();
  if (runtime.set_death_callback) {
    runtime.set_death_callback(NULL);
  }
  modules_map_globals();
  runtime.set_report_fd((void *)(intptr_t)fd);
  wipe_vector_registers();
  runtime.check_leaks();
  return syscall(SYS_write, fd, "\n", 1) == 1;
}

/* This has a frame of its own, so that its caller's stays small. */
static NOINLINE void stop_at_end_of_cycle(unsigned cycle) {
  char buffer[16];
  struct text number = TEXT_IN(buffer);
  text_add_number(&number, cycle);
  struct checkpoint_request request = {
      .checkpoint = CHECKPOINT_CYCLE_ENDED,
      .detail = number.data,
      .patience_ms = REPLY_PATIENCE_MS,
  };
  enum reply reply;
  checkpoint_ask(&request, &reply);
}

EXPORT void hrn_q7_snapshot(unsigned cycle);
WIPED_ENTRY(hrn_q7_snapshot, take_snapshot);
ENTRY_BODY void take_snapshot(unsigned cycle) {
  if (!in_own_process() || !process_checks_leaks()) {
    return;
  }
  threads_before_fork();
  wipe_stack();
  if (run_in_copy(write_snapshot, &cycle, COPY_PATIENCE_MS)) {
    stop_at_end_of_cycle(cycle);
  }
}
