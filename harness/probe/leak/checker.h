/* Decides where the leak check runs.
 *
 * The thread that is leaving may be on a small stack, a signal stack or a
 * coroutine's, and may even have been interrupted inside malloc. So it hands
 * the check to another thread or to a copy of the process, unless it is the
 * main thread in an ordinary exit. */
#pragma once

#include <stdbool.h>

void checker_prepare(void);
void checker_after_fork(void);

/* Starts a thread on a fresh stack, which holds no stale pointer. The thread
 * inherits the caller's signal mask. */
bool start_thread(void *(*run)(void *));

/* Runs the leak check, one at a time, and waits for it. The caller has blocked
 * all signals. Returns false if the allocator is locked for good. */
bool run_leak_check(bool may_be_in_handler, bool is_plain_exit);
