/* The leak check that a process owes, in as many rounds as it takes. checker.h
 * decides on which thread it runs. */
#pragma once

#include <stdbool.h>

/* Runs the check on this thread, and records how it went.
 *
 * `is_safe_to_fork` says that this is the thread that is leaving, that it has
 * stack space, and that it is in no signal handler. Only then may the canary be
 * proven in a copy of the process. */
void check_leaks(bool is_safe_to_fork);

/* Whether the check that is running has got the allocator's locks. Other
 * threads ask this to tell a slow check from one that waits for them. */
bool check_has_stopped_the_world(void);
