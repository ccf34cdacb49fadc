/* A pid does not identify a process: pids are reused, and each pid namespace
 * has its own. So harness knows a process by an id. That is its pid if it is
 * the first in the test to have that, and otherwise a number above all pids. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

enum { LARGEST_PID = 1 << 22 };

/* Returns the calling process's id, which is the same before and after exec. */
pid_t identity_claim(void);

/* Returns a field of /proc/self/stat, counted from 1 as in proc(5), or 0. It
 * must be a number that follows the program's name. */
uint64_t stat_field(int field);
