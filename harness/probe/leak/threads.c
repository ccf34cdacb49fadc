#include "leak/threads.h"

#include "base/compiler.h"
#include "base/files.h"
#include "base/process.h"
#include "base/procfs.h"
#include "leak/runtime.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/syscall.h>

/* By default the kernel allows too few mappings for more threads than this. */
enum { MAX_THREADS = 32768, BUCKETS = 4093, PAGE_BYTES = 4096 };

/* This is the top of the main thread's stack. */
extern void *__libc_stack_end;

struct thread {
  /* A handle points at the top of its thread's stack. libc reuses stacks, and
   * so handles. */
  uintptr_t handle;
  _Atomic pid_t tid;
  bool was_alive;
  /* The thread was lost in a fork, and this is what is left of it. */
  bool is_inherited;
  bool is_copied;
  /* These two are known once the inherited stacks have been looked at. */
  size_t stack_bytes;
  struct address_range used_stack;
  struct thread *next_in_bucket;
  /* This links one inherited thread for each size of stack. */
  struct thread *next_size;
};

struct thread_table {
  _Atomic size_t entries_taken;
  struct thread *_Atomic buckets[BUCKETS];
  struct thread threads[MAX_THREADS];
};

/* One copy of all the stacks that a fork has lost. The runtimes may read the
 * process's whole list of mappings for each root region, so there must be few.
 */
struct stack_copy {
  struct stack_copy *earlier;
  size_t length;
  uintptr_t words[];
};

/* This is mapped for the first thread, because the leak check would scan a
 * static table in every process. Entries are only added, and take no lock. */
static struct thread_table *_Atomic table;
static struct stack_copy *stack_copies;
static struct thread *_Atomic stack_sizes;
static _Atomic bool has_had_threads;
static bool is_main_stack_inherited;
static _Atomic bool has_uncopied_stacks;
static _Atomic bool has_lost_threads;

static bool is_alive(const struct thread *thread) {
  return syscall(SYS_tgkill, current_pid(), thread->tid, 0) == 0;
}

static size_t thread_count(void) {
  size_t taken = table ? table->entries_taken : 0;
  return taken < MAX_THREADS ? taken : MAX_THREADS;
}

static void make_table(void) {
  struct thread_table *none = NULL;
  struct thread_table *made = map_memory(sizeof *made);
  if (made && !atomic_compare_exchange_strong(&table, &none, made)) {
    syscall(SYS_munmap, made, sizeof *made);
  }
}

void threads_remember_caller(void) {
  if (!table) {
    return;
  }
  uintptr_t handle = (uintptr_t)pthread_self();
  struct thread *_Atomic *bucket = &table->buckets[handle % BUCKETS];
  for (struct thread *known = *bucket; known; known = known->next_in_bucket) {
    /* An inherited entry stays, for the sake of its stack. */
    if (known->handle == handle && !known->is_inherited) {
      known->tid = current_tid();
      return;
    }
  }
  size_t index = table->entries_taken++;
  if (index >= MAX_THREADS) {
    return;
  }
  struct thread *thread = &table->threads[index];
  thread->handle = handle;
  thread->tid = current_tid();
  thread->next_in_bucket = *bucket;
  while (
      !atomic_compare_exchange_weak(bucket, &thread->next_in_bucket, thread)) {
    /* Another thread has added itself. */
  }
}

bool threads_are_absent(void) { return !has_had_threads; }

bool copy_would_be_whole(void) {
  return threads_are_absent() && status_number("Threads") == 1 &&
         !withholds_memory_from_copies();
}

void threads_before_fork(void) {
  int saved_errno = errno;
  for (size_t i = 0; i < thread_count(); i++) {
    struct thread *thread = &table->threads[i];
    thread->was_alive = !thread->is_inherited && is_alive(thread);
  }
  errno = saved_errno;
}

void threads_after_fork(void) {
  uintptr_t forking_thread = (uintptr_t)pthread_self();
  for (size_t i = 0; i < thread_count(); i++) {
    struct thread *thread = &table->threads[i];
    if (thread->was_alive && thread->handle == forking_thread) {
      thread->tid = current_tid();
      is_main_stack_inherited = true;
    } else if (thread->was_alive) {
      thread->is_inherited = true;
      has_uncopied_stacks = true;
    }
  }
}

/* Returns the part of the mapping `stack` that ends with the descriptor and the
 * variables of the thread at `top`. */
static struct address_range stack_below(uintptr_t top,
                                        struct address_range stack) {
  enum { THREAD_DESCRIPTOR_BYTES = 4096 };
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

static void note_stack_size(struct thread *thread) {
  for (struct thread *known = stack_sizes; known; known = known->next_size) {
    if (known->stack_bytes == thread->stack_bytes) {
      return;
    }
  }
  thread->next_size = stack_sizes;
  stack_sizes = thread;
}

static bool awaits_copy(const struct thread *thread) {
  return thread->is_inherited && !thread->is_copied;
}

/* Returns how many bytes of them are in use. */
static size_t find_uncopied_stacks(void) {
  struct mappings *mappings = mappings_read();
  /* A page that was swapped out looks like one that was never touched. */
  bool is_all_resident = status_number("VmSwap") == 0;
  size_t used_bytes = 0;
  for (size_t i = 0; i < thread_count(); i++) {
    struct thread *thread = &table->threads[i];
    if (!awaits_copy(thread)) {
      continue;
    }
    struct address_range stack =
        stack_below(thread->handle, mappings_find(mappings, thread->handle));
    thread->stack_bytes = stack.end - stack.start;
    note_stack_size(thread);
    if (is_all_resident) {
      stack.start = lowest_touched_page(stack);
    }
    thread->used_stack = stack;
    used_bytes += stack.end - stack.start;
  }
  mappings_free(mappings);
  return used_bytes;
}

/* A zero points to nothing, so it is left out. Pages of the copy that stay
 * untouched take no memory. */
static void add_to_copy(struct stack_copy *copy, struct address_range stack) {
  const uintptr_t *end = (const uintptr_t *)stack.end;
  for (const uintptr_t *word = (const uintptr_t *)stack.start; word < end;
       word++) {
    uintptr_t value = *word;
    if (value) {
      copy->words[copy->length++] = value;
    }
  }
}

static NOINLINE void copy_inherited_stacks(void) {
  if (!has_uncopied_stacks || !atomic_exchange(&has_uncopied_stacks, false)) {
    return;
  }
  struct stack_copy *copy = map_memory(sizeof *copy + find_uncopied_stacks());
  has_lost_threads = true;
  if (!copy) {
    return;
  }
  for (size_t i = 0; i < thread_count(); i++) {
    struct thread *thread = &table->threads[i];
    if (awaits_copy(thread)) {
      add_to_copy(copy, thread->used_stack);
      thread->is_copied = true;
    }
  }
  copy->earlier = stack_copies;
  stack_copies = copy;
}

void threads_before_create(void) {
  int saved_errno = errno;
  has_had_threads = true;
  if (!table) {
    make_table();
  }
  copy_inherited_stacks();
  errno = saved_errno;
}

bool threads_were_lost(void) { return has_lost_threads; }

/* libc reuses a stack that is large enough, and at most four times too large.
 */
size_t threads_size_for_fresh_stack(size_t wanted_bytes) {
  size_t bytes = wanted_bytes;
  for (struct thread *lost = stack_sizes; lost; lost = lost->next_size) {
    size_t larger = lost->stack_bytes + 2 * PAGE_BYTES;
    if (lost->stack_bytes && bytes < larger && larger / 5 < wanted_bytes) {
      bytes = larger;
    }
  }
  return bytes;
}

static void keep(struct address_range range) {
  if (range.start < range.end && runtime.add_root_region) {
    runtime.add_root_region((const void *)range.start, range.end - range.start);
  }
}

void threads_keep_inherited_stacks(void) {
  copy_inherited_stacks();
  for (struct stack_copy *copy = stack_copies; copy; copy = copy->earlier) {
    keep((struct address_range){(uintptr_t)copy->words,
                                (uintptr_t)(copy->words + copy->length)});
  }
  for (size_t i = 0; i < thread_count(); i++) {
    /* There was no memory for its copy. */
    if (awaits_copy(&table->threads[i])) {
      keep(table->threads[i].used_stack);
    }
  }
  if (is_main_stack_inherited) {
    uintptr_t top = (uintptr_t)__libc_stack_end;
    keep(stack_below(top, mapping_around(top)));
  }
}
