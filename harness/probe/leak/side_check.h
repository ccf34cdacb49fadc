/* A leak check that proves nothing about the process's end: the canary's in a
 * copy, or a heap snapshot. */
#pragma once

/* Runs one round into `fd`, and records no event. Only a copy of the process
 * that is about to end may call it, because it undoes nothing. */
void run_side_check(int fd);
