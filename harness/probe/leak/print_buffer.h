/* From clang 18 on, ASan keeps all that it prints in a buffer, which it copies
 * whole for each further page. A list of 5000 leaks then takes many seconds.
 * This gives that buffer all the space that it can need, if it can be found. */
#pragma once

/* The buffer comes to be with the first print, so this prints that many empty
 * lines at most. */
enum { PRINT_BUFFER_TRIAL_BYTES = 2 };

/* The runtime's output must be going to the log of a check. */
void print_buffer_widen(void);
