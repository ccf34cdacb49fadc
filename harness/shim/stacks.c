#include "stacks.h"

#include "arena.h"
#include "base/compiler.h"
#include "live.h"

#include <stdatomic.h>

enum { BUCKET_BITS = 13 };
/* These are parts of x86's two call instructions. */
enum {
  CALL_RELATIVE = 0xe8,
  CALL_INDIRECT = 0xff,
  MODRM_OPERATION = 0x38,
  MODRM_CALL = 0x10,
  MODRM_CALL_THROUGH_GOT = 0x15,
  LONGEST_CALL = 7,
};

typedef struct place *_Atomic bucket;

/* Places are only ever added, so reading takes no lock. */
static bucket *_Atomic buckets;

bool is_call_by_name(const struct place *place) {
  const unsigned char *end = (const unsigned char *)place->address;
  return end[-5] == CALL_RELATIVE ||
         (end[-6] == CALL_INDIRECT && end[-5] == MODRM_CALL_THROUGH_GOT);
}

/* makecontext, the kernel and an attacher make return addresses up. The tables
 * would be asked about whichever function lies before such an address. */
static bool follows_call(const struct place *place) {
  const unsigned char *end = (const unsigned char *)place->address;
  for (int length = 2; length <= LONGEST_CALL; length++) {
    if (end[-length] == CALL_INDIRECT &&
        (end[1 - length] & MODRM_OPERATION) == MODRM_CALL) {
      return true;
    }
  }
  return is_call_by_name(place);
}

static NOINLINE const struct place *add_place(bucket *home, uintptr_t address) {
  struct place *place = arena_take(sizeof *place);
  if (!place) {
    live_note_loss();
    return NULL;
  }
  place->address = address;
  place->module = module_at(address - 1);
  if (place->module) {
    place->rule = frame_rule_at(place->module->unwind_index, address - 1);
  }
  if (place->rule.top != NO_CALLER && !follows_call(place)) {
    place->rule.top = NO_CALLER;
  }
  place->next = *home;
  while (!atomic_compare_exchange_weak(home, &place->next, place)) {
    /* Another thread has added a place. */
  }
  return place;
}

static NOINLINE bool make_buckets(void) {
  bucket *none = NULL;
  bucket *made = arena_take(sizeof(bucket) << BUCKET_BITS);
  if (!made) {
    live_note_loss();
    return false;
  }
  atomic_compare_exchange_strong(&buckets, &none, made);
  return true;
}

const struct place *place_at(uintptr_t address) {
  if (!buckets && !make_buckets()) {
    return NULL;
  }
  bucket *home = &buckets[scatter(address) >> (64 - BUCKET_BITS)];
  for (const struct place *place = *home; place; place = place->next) {
    if (place->address == address &&
        !(place->module && place->module->is_unloaded)) {
      return place;
    }
  }
  return add_place(home, address);
}

static uintptr_t word_at(uintptr_t address) { return *(uintptr_t *)address; }

/* A frame whose top is not a little above its bottom shows wrong tables. */
static bool is_in_frame(uintptr_t address, uintptr_t rsp) {
  enum { MAX_FRAME_BYTES = 64 << 20 };
  return address - rsp < MAX_FRAME_BYTES;
}

void take_stack(const struct call *call, const struct place *place,
                struct stack *stack) {
  uintptr_t rsp = (uintptr_t)&call->stack;
  uintptr_t rbp = call->callers_frame_pointer;
  stack->depth = 0;
  while (place && stack->depth < MAX_FRAMES) {
    stack->frames[stack->depth++] = place;
    const struct frame_rule *rule = &place->rule;
    uintptr_t top = (rule->top == TOP_ABOVE_RSP ? rsp : rbp) +
                    (uintptr_t)(intptr_t)rule->top_offset;
    if (rule->top == TOP_SAVED_NEAR_RBP && is_in_frame(top, rsp)) {
      top = word_at(top);
    }
    uintptr_t return_slot = top - sizeof(uintptr_t);
    if (rule->top == NO_CALLER || !is_in_frame(return_slot, rsp) ||
        !word_at(return_slot)) {
      return;
    }
    if (rule->rbp != RBP_UNCHANGED) {
      uintptr_t base = rule->rbp == RBP_SAVED_NEAR_TOP ? top : rbp;
      rbp = word_at(base + (uintptr_t)(intptr_t)rule->rbp_offset);
    }
    rsp = top;
    place = place_at(word_at(return_slot));
  }
}
