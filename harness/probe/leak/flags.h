/* Changes the options of the leak check while the process runs.
 *
 * The runtime reads them once and has no call for that, so this changes its
 * variables. Where those cannot be found, nothing changes. */
#pragma once

#include <stdbool.h>

/* Sets whether a check prints the address of every leaked block, as it does at
 * first. harness needs those only for a second round, and printing them can
 * take thirty times as long as the check. */
void flags_want_objects(bool are_wanted);

/* Keeps globals, stacks, registers, thread variables and registered regions
 * from being roots, for good. Returns whether that could be done. */
bool flags_turn_roots_off(void);

/* Sets whether a check prints each block that it scans, in place of its list.
 * flags_turn_roots_off must have succeeded. */
void flags_want_scanned_blocks(bool are_wanted);
