/* Hooks the ways in which a process ends by itself: exit, _exit, quick_exit and
 * daemon. The runtimes check for leaks on only the first of them. */
#pragma once

void endings_prepare(void);
