/* Gets the right runtime into a process by starting its program again. */
#pragma once

#include <stdbool.h>

/* Replaces the process if its runtime is missing, out of order or one of two,
 * or if its options are not harness's. Otherwise it returns.
 *
 * This is for the probe's start. None of the program's code has run by
 * then, and the loader's list already shows what the program needs. */
void relaunch_if_needed(char **argv, char **envp);

/* Whether the process has a runtime only because a wrapper put that into
 * LD_PRELOAD. */
bool runtime_is_inherited(void);
