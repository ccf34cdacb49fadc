#include "leak/threads.h"

#include "base/files.h"
#include "base/process.h"
#include "base/procfs.h"
#include "leak/runtime.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/syscall.h>

enum { MAX_THREADS = 1024, PAGE_BYTES = 4096 };

/* This is the top of the main thread's stack. */
extern void *__libc_stack_end;

struct thread {
  /* A handle points at the top of its thread's stack. libc reuses stacks, and
   * so handles. The first zero ends the list. */
  _Atomic uintptr_t handle;
  _Atomic pid_t tid;
  bool was_alive;
  /* The thread was lost in a fork, and this is what is left of it. */
  bool is_inherited;
  size_t stack_bytes;
  struct address_range copy_of_stack;
};

static struct thread threads[MAX_THREADS];
static _Atomic bool has_had_threads;
static bool is_main_stack_inherited;
static _Atomic bool has_uncopied_stacks;
static _Atomic bool has_lost_threads;

static bool is_alive(const struct thread *thread) {
  return syscall(SYS_tgkill, current_pid(), thread->tid, 0) == 0;
}

void threads_remember_caller(void) {
  uintptr_t handle = (uintptr_t)pthread_self();
  for (size_t i = 0; i < MAX_THREADS; i++) {
    uintptr_t found = 0;
    bool was_free =
        atomic_compare_exchange_strong(&threads[i].handle, &found, handle);
    /* An inherited entry stays, for the sake of its copy. */
    if (was_free || (found == handle && !threads[i].is_inherited)) {
      threads[i].tid = current_tid();
      return;
    }
  }
}

bool threads_are_absent(void) { return !has_had_threads; }

bool copy_would_be_whole(void) {
  return threads_are_absent() && status_number("Threads") == 1 &&
         !withholds_memory_from_copies();
}

void threads_before_fork(void) {
  int saved_errno = errno;
  for (size_t i = 0; i < MAX_THREADS && threads[i].handle; i++) {
    threads[i].was_alive = !threads[i].is_inherited && is_alive(&threads[i]);
  }
  errno = saved_errno;
}

void threads_after_fork(void) {
  uintptr_t forking_thread = (uintptr_t)pthread_self();
  for (size_t i = 0; i < MAX_THREADS && threads[i].handle; i++) {
    struct thread *thread = &threads[i];
    if (thread->was_alive && thread->handle == forking_thread) {
      thread->tid = current_tid();
      is_main_stack_inherited = true;
    } else if (thread->was_alive) {
      thread->is_inherited = true;
      has_uncopied_stacks = true;
    }
  }
}

/* The range ends with the thread's descriptor and its variables. */
static struct address_range stack_below(uintptr_t top) {
  enum { THREAD_DESCRIPTOR_BYTES = 4096 };
  struct address_range stack = mapping_around(top);
  if (stack.end > top + THREAD_DESCRIPTOR_BYTES) {
    stack.end = top + THREAD_DESCRIPTOR_BYTES;
  }
  return stack;
}

/* A thread touches only the top of its megabytes of stack. */
static uintptr_t lowest_touched_page(struct address_range stack) {
  enum { PAGES_PER_CALL = 256 };
  unsigned char is_resident[PAGES_PER_CALL];
  uintptr_t page = stack.start;
  while (page + PAGES_PER_CALL * PAGE_BYTES <= stack.end &&
         syscall(SYS_mincore, page, (long)PAGES_PER_CALL * PAGE_BYTES,
                 is_resident) == 0) {
    for (size_t i = 0; i < PAGES_PER_CALL; i++, page += PAGE_BYTES) {
      if (is_resident[i] & 1) {
        return page;
      }
    }
  }
  return page;
}

static struct address_range copy_of(struct address_range stack) {
  const uintptr_t *from = (const uintptr_t *)lowest_touched_page(stack);
  size_t words = (stack.end - (uintptr_t)from) / sizeof *from;
  uintptr_t *copy = words ? map_memory(words * sizeof *from) : NULL;
  if (!copy) {
    return (struct address_range){0, 0};
  }
  for (size_t i = 0; i < words; i++) {
    /* Pages of the copy that stay untouched take no memory. */
    if (from[i]) {
      copy[i] = from[i];
    }
  }
  return (struct address_range){(uintptr_t)copy, (uintptr_t)(copy + words)};
}

void threads_before_create(void) {
  has_had_threads = true;
  if (!has_uncopied_stacks || !atomic_exchange(&has_uncopied_stacks, false)) {
    return;
  }
  int saved_errno = errno;
  for (size_t i = 0; i < MAX_THREADS && threads[i].handle; i++) {
    if (threads[i].is_inherited && !threads[i].copy_of_stack.end) {
      struct address_range stack = stack_below(threads[i].handle);
      threads[i].stack_bytes = stack.end - stack.start;
      threads[i].copy_of_stack = copy_of(stack);
      has_lost_threads = true;
    }
  }
  errno = saved_errno;
}

bool threads_were_lost(void) { return has_lost_threads; }

/* libc reuses a stack that is large enough, and at most four times too large.
 */
size_t threads_size_for_fresh_stack(size_t wanted_bytes) {
  size_t bytes = wanted_bytes;
  for (size_t i = 0; i < MAX_THREADS && threads[i].handle; i++) {
    size_t larger = threads[i].stack_bytes + 2 * PAGE_BYTES;
    if (threads[i].stack_bytes && bytes < larger && larger / 5 < wanted_bytes) {
      bytes = larger;
    }
  }
  return bytes;
}

static void keep(struct address_range range) {
  if (range.end && runtime.add_root_region) {
    runtime.add_root_region((const void *)range.start, range.end - range.start);
  }
}

void threads_keep_inherited_stacks(void) {
  for (size_t i = 0; i < MAX_THREADS && threads[i].handle; i++) {
    if (threads[i].copy_of_stack.end) {
      keep(threads[i].copy_of_stack);
    } else if (threads[i].is_inherited) {
      keep(stack_below(threads[i].handle));
    }
  }
  if (is_main_stack_inherited) {
    keep(stack_below((uintptr_t)__libc_stack_end));
  }
}
