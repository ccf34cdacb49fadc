#include "leak/check.h"

#include "base/compiler.h"
#include "base/log_paths.h"
#include "base/process.h"
#include "base/record.h"
#include "leak/canary.h"
#include "leak/check_log.h"
#include "leak/logs.h"
#include "leak/modules.h"
#include "leak/runtime.h"
#include "leak/threads.h"
#include "leak/tracking.h"
#include "leak/wipe.h"

#include <sys/syscall.h>

enum {
  /* The runtime drops further stacks than this before it applies any rule. */
  STACK_CAP = 5000,
  MAX_ROUNDS = 64,
};

/* This is what the runtime's cumulative table said after the last round. */
static uint64_t suppressed_objects;
/* This is the log of the round that is running, or -1. */
static _Atomic int round_fd = -1;
/* An earlier round of the present check has returned. */
static _Atomic bool has_scanned;

/* Runs the runtime's check once, into a log of its own, and reads its table.
 * Returns false if the log cannot be opened. Nothing may come between the wipes
 * and the check. */
static bool run_round(struct rule_table *table) {
  char buffer[LOG_PATH_MAX];
  struct text path = TEXT_IN(buffer);
  unique_log_path(&path, "leak-check");
  int fd = open_check_log(buffer);
  if (fd < 0) {
    return false;
  }

  record(EVENT_CHECKING, base_name(buffer));
  logs_divert(fd);
  round_fd = fd;
  wipe_stack();
  wipe_vector_registers();
  bool found_leaks = runtime.check_leaks();
  has_scanned = true;
  round_fd = -1;
  logs_restore();

  confirm_check_log(buffer, found_leaks);
  *table = read_rule_table(buffer);
  return true;
}

/* A later round skips the stacks that an earlier one suppressed, and so gets
 * past the cap. Returns false if a round could not run. */
static bool run_rounds(bool has_canary, struct rule_table *table) {
  record(EVENT_CANARY, canary_state_word(has_canary ? CANARY_STATE_PLANTED
                                                    : CANARY_STATE_PROVEN));
  for (int round = 0; round < MAX_ROUNDS; round++) {
    if (!run_round(table)) {
      return false;
    }
    uint64_t newly_suppressed = table->suppressed_objects - suppressed_objects;
    suppressed_objects = table->suppressed_objects;
    if (newly_suppressed < STACK_CAP) {
      return true;
    }
  }
  record(EVENT_CAPPED, "");
  return true;
}

/* Runs the real check first, and the canary's in a copy afterwards. */
IN_CALLERS_FRAME bool run_rounds_then_canary(struct rule_table *table) {
  if (!run_rounds(false, table)) {
    return false;
  }
  canary_prove_in_copy();
  /* Where the copy proved nothing, a check with a canary in it tells why. */
  if (canary_plant_if_due()) {
    return run_rounds(true, table);
  }
  return true;
}

/* A rule that matches this path matches every allocation below main. */
static void record_main_source(void) {
  static char source[PATH_MAX];
  if (!process.main || !runtime.symbolize) {
    return;
  }
  /* The runtime takes the address for a return address, and steps back. */
  runtime.symbolize((char *)process.main + 1, "%s", source, sizeof source);
  record(EVENT_MAIN_SOURCE, source);
}

IN_CALLERS_FRAME void check_and_record(bool is_safe_to_fork) {
  if (*runtime_built_in_rules()) {
    record(EVENT_BUILT_IN_RULES, runtime_built_in_rules());
  }
  if (!runtime_owns_malloc()) {
    record(EVENT_NOT_INTERCEPTED, "");
  }
  threads_keep_inherited_stacks();
  modules_map_globals();

  struct rule_table table;
  bool has_run;
  if (is_safe_to_fork && canary_is_cheaper_in_copy()) {
    has_run = run_rounds_then_canary(&table);
  } else {
    has_run = run_rounds(canary_plant_if_due(), &table);
  }
  if (!has_run) {
    return;
  }

  if (table.suppressed_objects > table.canary_blocks) {
    record_main_source();
  }
  if (table.canary_blocks) {
    canary_publish_proof();
  }
  record(EVENT_CHECKED, "");
}

void check_leaks(bool is_safe_to_fork) {
  mark_checking_thread();
  check_and_record(is_safe_to_fork);
  clear_checking_thread();
  has_scanned = false;
}

/* The runtime writes its first line once it holds the allocator's locks. */
bool check_has_stopped_the_world(void) {
  return has_scanned ||
         (round_fd >= 0 && syscall(SYS_lseek, round_fd, 0L, SEEK_END) > 0);
}
