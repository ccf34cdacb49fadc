/* Tells the shim, which tracks GPU handles, of each step in a process's life.
 * In a process without the shim, none of these does anything. */
#pragma once

#include "base/shim_exports.h"

void handles_start(char **envp);
void handles_before_fork(void);
void handles_after_fork(bool is_child);
void handles_hand_over(enum hand_over how);

/* Writes the live handles to `path`, and returns false if that failed. It takes
 * the shim's locks, so it is for the process itself and not for a copy. */
bool handles_write_list(const char *path);
