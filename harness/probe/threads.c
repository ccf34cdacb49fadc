/* A forked child has its parent's heap but only one of its threads. What the others held would
 * look leaked, so their stacks become roots for the child's leak check. */
#include "probe.h"

#include <pthread.h>
#include <stdatomic.h>

enum { MAX_THREADS = 1024 };

extern void *__libc_stack_end;

/* A thread's handle points at the top of its stack. libc reuses stacks, and so handles. */
static _Atomic uintptr_t handles[MAX_THREADS];
static size_t inherited_handles;
static bool inherited_main_stack;
static uintptr_t forking_thread;

DECLARE_NEXT(pthread_create);

static void remember(uintptr_t handle) {
    for (size_t i = 0; i < MAX_THREADS; i++) {
        uintptr_t found = 0;
        if (atomic_compare_exchange_strong(&handles[i], &found, handle) || found == handle) return;
    }
}

EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *), void *argument) {
    if (!checking_leaks()) return NEXT(pthread_create)(thread, attributes, run, argument);
    int error = NEXT(pthread_create)(thread, attributes, run, argument);
    if (!error) remember((uintptr_t)*thread);
    return error;
}

void threads_note_fork(void) {
    forking_thread = (uintptr_t)pthread_self();
    for (inherited_handles = 0; inherited_handles < MAX_THREADS && handles[inherited_handles]; inherited_handles++)
        inherited_main_stack |= handles[inherited_handles] == forking_thread;
}

static void keep_stack(uintptr_t top) {
    enum { THREAD_DESCRIPTOR_BYTES = 4096 };
    struct address_range stack = mapping_around(top);
    if (stack.end > top + THREAD_DESCRIPTOR_BYTES) stack.end = top + THREAD_DESCRIPTOR_BYTES;
    if (stack.end && runtime.add_root_region) runtime.add_root_region((const void *)stack.start, stack.end - stack.start);
}

void threads_keep_inherited_stacks(void) {
    for (size_t i = 0; i < inherited_handles; i++)
        if (handles[i] != forking_thread) keep_stack(handles[i]);
    if (inherited_main_stack) keep_stack((uintptr_t)__libc_stack_end);
}

void threads_prepare(void) { (void)NEXT(pthread_create); }
