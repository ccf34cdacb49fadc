/* The handles that the process holds. There is an entry for each reference, and
 * entries with one stack share it. Released memory is used again, so the table
 * follows the live handles and not the calls. */
#pragma once

#include "functions.h"

#include <stdbool.h>

struct stack;
struct place;

enum {
  /* No reset releases the handle. */
  NO_DEVICE = -1,
  /* The thread chose its device by a context, so any reset may. */
  SOME_DEVICE = -2,
};

/* A function, a stack that called it, and what is left of those calls. */
struct origin {
  struct origin *next;
  uint64_t hash;
  const struct function *function;
  /* This also counts the handles whose release is under way. */
  uint64_t users;
  uint64_t handles;
  uint64_t bytes;
  size_t depth;
  const struct place *frames[];
};

struct reference {
  uintptr_t handle;
  uint64_t bytes;
  int device;
};

struct entry;

static inline uint64_t scatter(uint64_t value) {
  return value * 0x9e3779b97f4a7c15;
}

/* If `function` creates handles, it also drops what the table had for this one.
 * The address is in use again, so its last owner was released. */
void live_add(const struct function *function, struct reference reference,
              const struct stack *stack);

/* Takes out a handle's newest reference, and returns it or null. This comes
 * before the real call, after which another thread may be given the address. */
struct entry *live_begin_release(enum type type, uintptr_t handle);

/* Puts the entry back unless it was released. */
void live_end_release(struct entry *entry, bool is_released);

/* Stores the device of a live handle, and otherwise leaves `device` alone. */
void live_find_device(enum type type, uintptr_t handle, int *device);

void live_release_device(int device);
void live_release_hsa(void);

/* Says that a call could not be tracked, so that no list is whole any more. */
void live_note_loss(void);

/* Calls `visit`, if it is not null, for each origin with live handles, and adds
 * up the tracked calls. Returns whether nothing is missing. */
bool live_visit(void (*visit)(const struct origin *, void *), void *argument,
                uint64_t *calls);

/* For a child of fork, in which no other thread is left to hold a lock. */
void live_start_afresh(void);
void live_carry_on(void);
