/* The leak check that a process owes. The runtime lists the leaks, and harness
 * decides who owns them. It may have the runtime ignore the excused blocks and
 * list again, which shows what those hold. checker.h decides on which thread
 * all this runs. */
#pragma once

#include <stdbool.h>

/* Runs the check on this thread, and records how it went. */
void check_leaks(void);

/* Whether the check that is running has got the allocator's locks. Other
 * threads ask this to tell a slow check from one that waits for them. */
bool check_has_stopped_the_world(void);
