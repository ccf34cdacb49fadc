/* Follows the program into the children that it makes with fork(). */
#pragma once

void fork_prepare(void);

/* A library's fork handler may run before the probe's, and start threads. This
 * does the probe's part first, if the caller is in such a handler. */
void fork_enter_child_early(void);
