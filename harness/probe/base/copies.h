/* Work that a short-lived copy of the process does on its behalf. The copy is
 * not made with fork(), so the program's atfork and SIGCHLD handlers do not
 * notice it. */
#pragma once

#include <stdbool.h>

enum { NO_TIME_LIMIT = 0 };

/* Calls `run(argument)` in a copy, and returns whether it returned true. A copy
 * that takes longer than `patience_ms` is killed. */
bool run_in_copy(bool (*run)(void *), void *argument, int patience_ms);

enum { COPY_DIED = -1, COPY_WAS_STUCK = -2 };

/* Calls `run(argument)` in a copy, and returns its result, which is 0 to 255,
 * or one of the above. The copy is killed once `is_stuck` says so, which is
 * told for how many milliseconds it has run at least. */
int run_in_watched_copy(int (*run)(void *), bool (*is_stuck)(void *, int),
                        void *argument);
