/* What the shim in harness/shim/ exports for the probe, which calls it at each
 * step of a process's life. */
#pragma once

#include <stdbool.h>

enum hand_over {
  /* The program has had its chance to release everything. */
  HANDLES_ARE_LEFT,
  /* harness has stopped it, in the middle of its work. */
  HANDLES_ARE_IN_USE,
  /* The next child carries the program on, with its handles. */
  HANDLES_GO_TO_CHILD,
};

void hrn_q8_start(char **envp);
void hrn_q8_before_fork(void);
void hrn_q8_after_fork(bool is_child);
void hrn_q8_hand_over(enum hand_over how);

/* Writes the live handles to `path`, and returns whether all of it was written.
 * It is safe in a signal handler. */
bool hrn_q8_write_list(const char *path);
