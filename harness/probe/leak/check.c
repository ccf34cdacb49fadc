#include "leak/check.h"

#include "base/checkpoint.h"
#include "base/compiler.h"
#include "base/log_paths.h"
#include "base/process.h"
#include "base/record.h"
#include "leak/canary.h"
#include "leak/check_log.h"
#include "leak/flags.h"
#include "leak/logs.h"
#include "leak/modules.h"
#include "leak/print_buffer.h"
#include "leak/runtime.h"
#include "leak/symbolizer.h"
#include "leak/threads.h"
#include "leak/tracking.h"
#include "leak/wipe.h"

#include <sys/syscall.h>

/* harness may have to read the debug info of large libraries, for several
 * processes in turn. If it dies, the wait ends at once. */
enum { REPLY_PATIENCE_MS = 10 * 60 * 1000 };

enum round_result {
  LOG_NOT_OPENED,
  CHECK_IS_COMPLETE,
  ANOTHER_ROUND_IS_DUE,
};

/* This is the log of the round that is running, or -1. */
static _Atomic int round_fd = -1;
/* An earlier round of the present check has returned. */
static _Atomic bool has_scanned;

static void ignore_block(uintptr_t address) {
  runtime.ignore_block((const void *)address);
}

/* Has harness decide who owns the leaks in `log`, and makes the runtime ignore
 * the blocks that it names. This has a frame of its own, so that the next wipe
 * clears the addresses which passed through it. */
static NOINLINE bool harness_wants_another_round(const char *log,
                                                 unsigned round) {
  char buffer[LOG_PATH_MAX];
  struct text detail = TEXT_IN(buffer);
  text_add(&detail, log);
  text_add(&detail, " ");
  text_add_number(&detail, round);
  canary_describe(&detail);
  struct checkpoint_request request = {
      .checkpoint = CHECKPOINT_LEAKS_LISTED,
      .detail = detail.data,
      .take_address = runtime.ignore_block ? ignore_block : NULL,
      .patience_ms = REPLY_PATIENCE_MS,
  };
  enum reply reply;
  return checkpoint_ask(&request, &reply) && reply == REPLY_IGNORE;
}

/* Runs the runtime's check once, into a log of its own. Nothing may come
 * between the wipes and the check. */
static enum round_result run_round(unsigned round) {
  char buffer[LOG_PATH_MAX];
  struct text path = TEXT_IN(buffer);
  unique_log_path(&path, "leak-check");
  int fd = open_check_log(buffer);
  if (fd < 0) {
    return LOG_NOT_OPENED;
  }

  record(EVENT_CHECKING, base_name(buffer));
  logs_divert(fd);
  round_fd = fd;
  if (round == 0) {
    /* Two of these search the pages that were touched. The last maps them all.
     */
    flags_want_objects(false);
    print_buffer_widen();
    modules_map_globals();
  }
  wipe_stack();
  wipe_vector_registers();
  bool found_leaks = runtime.check_leaks();
  has_scanned = true;
  round_fd = -1;
  logs_restore();
  confirm_check_log(buffer, found_leaks);

  /* An empty list still tells harness something if an earlier one was not
   * empty, or if the runtime's own rules may have filled its cap on stacks. */
  bool is_worth_asking = found_leaks || round > 0 || runtime_has_leak_rules();
  if (is_worth_asking &&
      harness_wants_another_round(base_name(buffer), round)) {
    return ANOTHER_ROUND_IS_DUE;
  }
  return CHECK_IS_COMPLETE;
}

IN_CALLERS_FRAME void check_and_record(void) {
  if (*runtime_built_in_rules()) {
    record(EVENT_BUILT_IN_RULES, runtime_built_in_rules());
  }
  if (!runtime_owns_malloc()) {
    record(EVENT_NOT_INTERCEPTED, "");
  }
  threads_keep_inherited_stacks();

  bool has_canary = canary_plant_if_due();
  record(EVENT_CANARY, canary_state_word(has_canary ? CANARY_STATE_PLANTED
                                                    : CANARY_STATE_PROVEN));
  enum round_result result = ANOTHER_ROUND_IS_DUE;
  for (unsigned round = 0; result == ANOTHER_ROUND_IS_DUE; round++) {
    result = run_round(round);
    flags_want_objects(true);
  }
  if (result == CHECK_IS_COMPLETE) {
    record(EVENT_CHECKED, "");
  }
}

void check_leaks(void) {
  bool is_copy = process.copy_pid == current_pid();
  bool goes_on = process.lives_on && !is_copy;
  mark_checking_thread();
  if (!goes_on) {
    symbolizer_forgo();
  }
  check_and_record();
  if (goes_on) {
    canary_remove();
  }
  clear_checking_thread();
  has_scanned = false;
}

/* The runtime writes its first line once it holds the allocator's locks. */
bool check_has_stopped_the_world(void) {
  return has_scanned ||
         (round_fd >= 0 && syscall(SYS_lseek, round_fd, 0L, SEEK_END) >
                               PRINT_BUFFER_TRIAL_BYTES);
}
