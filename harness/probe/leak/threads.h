/* Keeps track of the program's threads, for the sake of its children.
 *
 * A forked child has its parent's heap, but only one of its threads. What the
 * others held would look leaked, so their stacks become roots for the child's
 * leak check. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

/* In a forked child, libc may give a new thread the stack of one that was lost.
 * So this first copies what those stacks hold. */
void threads_before_create(void);

/* These two are valid after threads_before_create. A lost thread stays in the
 * runtime's list under its handle, and gcc's LSan waits for it for good when a
 * new thread with the same stack, and so the same handle, is joined. */
bool threads_were_lost(void);
size_t threads_size_for_fresh_stack(size_t wanted_bytes);

/* A new thread calls this first. */
void threads_remember_caller(void);

/* Whether no thread has ever been created, here or before a fork. */
bool threads_are_absent(void);

/* Whether a leak check would see the same in a copy of the process. That takes
 * a single thread, since another might also hold the allocator's locks. */
bool copy_would_be_whole(void);

/* Notes which threads are alive. That must happen in the parent, because the
 * child's libc marks every other thread as finished. */
void threads_before_fork(void);

/* In the child, this notes whose stacks it has inherited. */
void threads_after_fork(void);

/* Makes the inherited stacks roots of the leak check. */
void threads_keep_inherited_stacks(void);
