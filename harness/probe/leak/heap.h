/* Lists every live block by its stack, whether or not something points to it.
 *
 * The runtime lists only what it cannot reach. So a copy of the process turns
 * the roots off, and erases the pointers in its heap. The second step is needed
 * because no option turns off a thread's argument, the table of its variables,
 * or a block that is ignored. The process itself stays as it was. */
#pragma once

#include "protocol.h"

/* Writes the list into the log for `cycle`, which is whole only if the result
 * is HEAP_STATE_LISTED. The process has a child until this returns. */
enum heap_state heap_list(unsigned cycle);
