/* A leak check in the middle of a run, for the host of `tool:` tests (tool/host.rs).
 *
 * It runs in a copy of the process. The runtime remembers the stacks that it has suppressed and
 * leaves them out of later counts, so a check in the process itself would spoil the final one. */
#include "probe.h"

#include <sys/wait.h>

enum { PATIENCE_SECONDS = 30 };

static void check_and_leave(unsigned cycle) {
    char buffer[LOG_PATH_MAX];
    struct text path = TEXT_IN(buffer);
    log_path(&path, "after-cycle.");
    text_add_number(&path, cycle);
    /* Another thread may have held one of the runtime's locks. */
    alarm(PATIENCE_SECONDS);
    int fd = open_file(buffer, O_WRONLY | O_CREAT | O_TRUNC);
    if (fd >= 0) {
        threads_note_fork();
        threads_keep_inherited_stacks();
        if (runtime.set_death_callback) runtime.set_death_callback(NULL);
        check_into(fd);
    }
    syscall(SYS_exit_group, 0);
}

EXPORT void hrn_q7_snapshot(unsigned cycle);
WIPED_ENTRY(hrn_q7_snapshot, take_snapshot);
ENTRY_BODY void take_snapshot(unsigned cycle) {
    if (!in_own_process() || !checking_leaks()) return;
    threads_before_fork();
    wipe_stack();
    /* Not fork(): the tool's atfork and SIGCHLD handlers are not to notice. */
    long child = syscall(SYS_clone, 0L, 0L, 0L, 0L, 0L);
    if (child == 0) check_and_leave(cycle);
    while (child > 0 && syscall(SYS_wait4, child, NULL, __WALL, NULL) < 0 && errno == EINTR) {}
}
