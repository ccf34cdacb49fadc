/* Whether a leak check prints the address of every leaked block.
 *
 * harness needs those only for a second round, and printing them can take
 * thirty times as long as the check. The runtime reads its option
 * `report_objects` once and has no call to change it, so this changes its
 * variable. If that cannot be found, every list has the addresses. */
#pragma once

#include <stdbool.h>

void objects_are_wanted(bool are_wanted);
