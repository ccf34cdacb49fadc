/* A leak check in the middle of a run, for the host of `tool:` tests (tool/host.rs).
 *
 * It runs in a copy of the process. The runtime remembers the stacks that it has suppressed and
 * leaves them out of later counts, so a check in the process itself would spoil the final one. */
#include "probe.h"

enum { PATIENCE_SECONDS = 30 };

static unsigned cycle;

static void check_after_cycle(void) {
    static const char done[] = "snapshot complete\n";
    char buffer[LOG_PATH_MAX];
    struct text path = TEXT_IN(buffer);
    log_path(&path, "after-cycle.");
    text_add_number(&path, cycle);
    /* Another thread may have held one of the runtime's locks. */
    alarm(PATIENCE_SECONDS);
    int fd = open_file(buffer, O_WRONLY | O_CREAT | O_TRUNC);
    if (fd < 0) return;
    threads_note_fork();
    threads_keep_inherited_stacks();
    check_off_the_record(fd);
    syscall(SYS_write, fd, done, sizeof done - 1);
}

EXPORT void hrn_q7_snapshot(unsigned finished_cycle);
WIPED_ENTRY(hrn_q7_snapshot, take_snapshot);
ENTRY_BODY void take_snapshot(unsigned finished_cycle) {
    if (!in_own_process() || !checking_leaks()) return;
    cycle = finished_cycle;
    threads_before_fork();
    wipe_stack();
    run_in_copy(check_after_cycle);
}
