/* The ways in which a process ends by itself. The runtimes check for leaks on only one of them. */
#include "probe.h"

#include <stdlib.h>

DECLARE_NEXT(exit);
DECLARE_NEXT(_exit);
DECLARE_NEXT(quick_exit);
DECLARE_NEXT(daemon);

/* Runs the leak check, and records that this image has nothing more to run. Its frame is kept
 * small: it lies over dead ones, and is not wiped. */
void finish(const char *ending) {
    if (!in_own_process()) return;
    int saved_errno = errno;
    record_modules();
    /* A child that only forked holds its parent's heap, and may hold its parent's locks. */
    if (checking_leaks() && (process.lineage != FORKED || same_text(ending, "exit"))) {
        wipe_stack();
        check_leaks();
    } else if (runtime.module && process.lineage != FORKED) {
        logs_divert(STDERR_FILENO); /* only to learn where the log went */
        logs_restore();
    }
    record("end", ending);
    errno = saved_errno;
}

void after_destructors(int status, void *unused);
WIPED_ENTRY(after_destructors, finish_exit);
__asm__(".hidden after_destructors");
ENTRY_BODY void finish_exit(int status, void *unused) {
    (void)status, (void)unused;
    finish("exit");
}

static void after_quick_exit_handlers(void) { finish("quick_exit"); }

WIPED_ENTRY(exit, exit_hook);
ENTRY_BODY void exit_hook(int status) {
    if (settings.active && checking_leaks()) wipe_stack();
    NEXT(exit)(status);
    __builtin_unreachable();
}

WIPED_ENTRY(_exit, immediate_exit_hook);
WIPED_ENTRY(_Exit, immediate_exit_hook);
ENTRY_BODY void immediate_exit_hook(int status) {
    finish("_exit");
    NEXT(_exit)(status);
    __builtin_unreachable();
}

WIPED_ENTRY(quick_exit, quick_exit_hook);
ENTRY_BODY void quick_exit_hook(int status) {
    if (settings.active && checking_leaks()) wipe_stack();
    NEXT(quick_exit)(status);
    __builtin_unreachable();
}

/* The parent leaves through an _exit that cannot be interposed. The child carries the program on. */
WIPED_ENTRY(daemon, daemon_hook);
ENTRY_BODY int daemon_hook(int keep_directory, int keep_streams) {
    pid_t parent = current_pid();
    enum lineage lineage = process.lineage;
    finish("daemon");
    int result = NEXT(daemon)(keep_directory, keep_streams);
    if (!settings.active) return result;
    if (current_pid() == parent) record("resumed", "");
    else if (lineage != FORKED) process.lineage = DAEMONIZED;
    return result;
}

/* Handlers run in reverse order, so these, registered before the loader's, run last. */
void endings_prepare(void) {
    (void)NEXT(exit), (void)NEXT(_exit);
    on_exit(after_destructors, NULL);
    at_quick_exit(after_quick_exit_handlers);
}
