/* Lets the sanitizers see into a thread that an attacher has borrowed.
 *
 * The attacher makes a sleeping thread call into the SDK. Two things about that
 * thread would blind a runtime:
 *
 * - It blocks every signal, so a fault kills the process without a report.
 * - It sleeps inside one of TSan's interceptors, where TSan ignores locks and
 *   atomics but still checks accesses. So the calls run on a fiber, which to
 *   TSan is a thread that is not asleep. */
#pragma once

/* This runs before main and, since a library's constructor may park the thread,
 * whenever a thread is given a name. */
void borrowed_prepare(void);

/* If the calling thread is borrowed, its faults are reported from now on. So
 * are those of the threads that it starts. */
void borrowed_unblock_faults(void);

/* These surround a call of a tool's hook. The second takes the first's
 * result. */
void *borrowed_call_begins(void);
void borrowed_call_ends(void *interrupted);
