/* A leak check in the middle of a run, for the host of `tool:` tests
 * (tool/host.rs).
 *
 * It runs in a copy of the process. The runtime remembers the stacks that it
 * has suppressed and leaves them out of later counts, so a check in the process
 * itself would spoil the final one. */
#include "probe.h"

/* Another thread may have held one of the runtime's locks. */
enum { PATIENCE_MS = 30000 };

static bool check_after_cycle(void *cycle) {
  static const char done[] = "snapshot complete\n";
  char buffer[LOG_PATH_MAX];
  struct text path = TEXT_IN(buffer);
  log_path(&path, "after-cycle.");
  text_add_number(&path, *(unsigned *)cycle);
  int fd = open_file(buffer, O_WRONLY | O_CREAT | O_TRUNC);
  if (fd < 0)
    return false;
  threads_note_fork();
  threads_keep_inherited_stacks();
  check_off_the_record(fd);
  return syscall(SYS_write, fd, done, sizeof done - 1) > 0;
}

EXPORT void hrn_q7_snapshot(unsigned cycle);
WIPED_ENTRY(hrn_q7_snapshot, take_snapshot);
ENTRY_BODY void take_snapshot(unsigned cycle) {
  if (!in_own_process() || !checking_leaks())
    return;
  threads_before_fork();
  wipe_stack();
  run_in_copy(check_after_cycle, &cycle, PATIENCE_MS);
}
