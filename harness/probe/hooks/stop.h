/* The stop signal of an `attach:` test. Where it would kill the process, a leak
 * check comes first.
 *
 * The probe's handler stands in for SIG_DFL, and the program is told that
 * SIG_DFL is there. So this also covers a program that finalizes in a handler
 * of its own, restores the default, and signals itself. */
#pragma once

/* This runs before main, and again in the child of daemon(). */
void stop_prepare(void);
