/* Hooks the calls that install a seccomp filter: prctl and syscall.
 *
 * A filter may kill a process for a system call that only the probe makes. So
 * each is first tried in a copy of the process. If the copy does not survive,
 * the probe turns itself off, and a process that owes a check is unchecked. */
#pragma once

#include <stdbool.h>

void sandbox_prepare(void);

/* Whether the probe goes along into the programs that this process starts. It
 * does so from a sandbox too, which must let a loader open files. */
bool probe_follows_programs(void);

/* Turns the probe on again in a forked child that calls exit. Its runtime would
 * check it there, and since it owes no proof, nobody would miss that check. */
void sandbox_before_exit(void);
