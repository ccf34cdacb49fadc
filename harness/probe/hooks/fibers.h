/* Notices that a program runs code on stacks of its own.
 *
 * There the fast unwinder finds no caller, and the leak check silently drops
 * every block that has none. harness then runs the test with the slow one. */
#pragma once

void fibers_prepare(void);
void fibers_after_fork(void);
