#include "live.h"

#include "arena.h"
#include "base/clock.h"
#include "base/compiler.h"
#include "stacks.h"

#include <stdatomic.h>

enum { SHARD_BITS = 6, FIRST_BUCKET_COUNT = 16, SPINS_BEFORE_YIELD = 64 };
enum { LIST_PATIENCE_SECONDS = 5 };

/* The start of both an entry and an origin. */
struct node {
  struct node *next;
  uint64_t hash;
};

struct entry {
  struct entry *next;
  uint64_t hash;
  struct reference reference;
  struct origin *origin;
};

/* A hash table whose chains keep their order, the newest node first. */
struct chains {
  struct node **buckets;
  size_t bucket_count;
  size_t node_count;
};

/* The handles are spread over shards, so that threads rarely meet. */
struct shard {
  _Alignas(64) _Atomic uintptr_t holder;
  uint64_t calls;
  struct chains entries;
  struct chains origins;
  struct entry *spare_entries;
  struct origin *spare_origins;
};

static struct shard shards[1 << SHARD_BITS];
static _Atomic bool has_loss;

void live_note_loss(void) { has_loss = true; }

static uintptr_t this_thread(void) {
  uintptr_t descriptor;
  __asm__("movq %%fs:0, %0" : "=r"(descriptor));
  return descriptor;
}

/* This fails after `deadline`, unless that is 0. It also fails if this thread
 * has the lock already, as it may in a signal handler or an injected call. */
static bool lock_until(struct shard *shard, uint64_t deadline) {
  for (unsigned spins = 0;; spins++) {
    uintptr_t holder = 0;
    if (atomic_compare_exchange_strong(&shard->holder, &holder,
                                       this_thread())) {
      return true;
    }
    if (holder == this_thread()) {
      return false;
    }
    if (spins >= SPINS_BEFORE_YIELD) {
      if (deadline && monotonic_nanoseconds() > deadline) {
        return false;
      }
      syscall(SYS_sched_yield);
    }
  }
}

static bool lock(struct shard *shard) {
  bool is_locked = lock_until(shard, 0);
  if (!is_locked) {
    live_note_loss();
  }
  return is_locked;
}

static void unlock(struct shard *shard) {
  atomic_store_explicit(&shard->holder, 0, memory_order_release);
}

static uint64_t hash_of(enum type type, uintptr_t handle) {
  uint64_t hash = scatter(handle + type);
  return scatter(hash ^ (hash >> 32));
}

static struct shard *shard_of(uint64_t hash) {
  return &shards[hash >> (64 - SHARD_BITS)];
}

static struct node **bucket_of(const struct chains *chains, uint64_t hash) {
  return &chains->buckets[(hash >> 24) & (chains->bucket_count - 1)];
}

/* Each old chain is split between two new ones. */
static NOINLINE bool grow(struct chains *chains) {
  struct chains grown = *chains;
  grown.bucket_count =
      chains->bucket_count ? 2 * chains->bucket_count : FIRST_BUCKET_COUNT;
  grown.buckets = arena_take(grown.bucket_count * sizeof *grown.buckets);
  if (!grown.buckets) {
    return false;
  }
  for (size_t i = 0; i < chains->bucket_count; i++) {
    struct node **ends[] = {&grown.buckets[i],
                            &grown.buckets[i + chains->bucket_count]};
    for (struct node *node = chains->buckets[i]; node; node = node->next) {
      size_t half = bucket_of(&grown, node->hash) != &grown.buckets[i];
      *ends[half] = node;
      ends[half] = &node->next;
    }
    *ends[0] = *ends[1] = NULL;
  }
  *chains = grown;
  return true;
}

static bool make_room(struct chains *chains) {
  return chains->node_count < chains->bucket_count || grow(chains);
}

static void push(struct chains *chains, struct node *node) {
  struct node **bucket = bucket_of(chains, node->hash);
  node->next = *bucket;
  *bucket = node;
  chains->node_count++;
}

static bool is_origin_of(const struct origin *origin,
                         const struct function *function,
                         const struct stack *stack) {
  if (origin->function != function || origin->depth != stack->depth) {
    return false;
  }
  for (size_t i = 0; i < stack->depth; i++) {
    if (origin->frames[i] != stack->frames[i]) {
      return false;
    }
  }
  return true;
}

static struct origin *use_origin(struct shard *shard,
                                 const struct function *function,
                                 const struct stack *stack) {
  uint64_t hash = 0;
  for (size_t i = 0; i < stack->depth; i++) {
    hash = scatter(hash + (uintptr_t)stack->frames[i]);
  }
  struct origin *origin = (struct origin *)*bucket_of(&shard->origins, hash);
  while (origin && !is_origin_of(origin, function, stack)) {
    origin = origin->next;
  }
  if (!origin) {
    origin = shard->spare_origins;
    if (origin) {
      shard->spare_origins = origin->next;
    } else if (!(origin = arena_take(sizeof *origin + sizeof stack->frames))) {
      return NULL;
    }
    origin->hash = hash;
    origin->function = function;
    origin->depth = stack->depth;
    for (size_t i = 0; i < stack->depth; i++) {
      origin->frames[i] = stack->frames[i];
    }
    push(&shard->origins, (struct node *)origin);
  }
  origin->users++;
  return origin;
}

static void link_entry(struct shard *shard, struct entry *entry) {
  push(&shard->entries, (struct node *)entry);
  entry->origin->handles++;
  entry->origin->bytes += entry->reference.bytes;
}

static struct entry *unlink_entry(struct shard *shard, struct entry **link) {
  struct entry *entry = *link;
  *link = entry->next;
  shard->entries.node_count--;
  entry->origin->handles--;
  entry->origin->bytes -= entry->reference.bytes;
  return entry;
}

/* Keeps an unlinked entry for reuse, and its origin if that was the last. */
static void retire(struct shard *shard, struct entry *entry) {
  struct origin *origin = entry->origin;
  entry->next = shard->spare_entries;
  shard->spare_entries = entry;
  if (--origin->users > 0) {
    return;
  }
  struct node **link = bucket_of(&shard->origins, origin->hash);
  while (*link != (struct node *)origin) {
    link = &(*link)->next;
  }
  *link = (*link)->next;
  shard->origins.node_count--;
  origin->next = shard->spare_origins;
  shard->spare_origins = origin;
}

/* Returns the link to a handle's newest entry, or null. */
static struct entry **find(struct shard *shard, enum type type,
                           uintptr_t handle) {
  if (!shard->entries.buckets) {
    return NULL;
  }
  struct entry **link =
      (struct entry **)bucket_of(&shard->entries, hash_of(type, handle));
  for (; *link; link = &(*link)->next) {
    if ((*link)->reference.handle == handle &&
        (*link)->origin->function->type == type) {
      return link;
    }
  }
  return NULL;
}

static bool add_entry(struct shard *shard, const struct function *function,
                      struct reference reference, const struct stack *stack) {
  if (!shard->spare_entries) {
    shard->spare_entries = arena_take(sizeof(struct entry));
  }
  struct entry *entry = shard->spare_entries;
  if (!entry || !make_room(&shard->entries) || !make_room(&shard->origins) ||
      !(entry->origin = use_origin(shard, function, stack))) {
    return false;
  }
  shard->spare_entries = entry->next;
  entry->hash = hash_of(function->type, reference.handle);
  entry->reference = reference;
  link_entry(shard, entry);
  return true;
}

void live_add(const struct function *function, struct reference reference,
              const struct stack *stack) {
  struct shard *shard = shard_of(hash_of(function->type, reference.handle));
  if (!lock(shard)) {
    return;
  }
  shard->calls++;
  struct entry **stale;
  while (function->action == CREATES_HANDLE &&
         (stale = find(shard, function->type, reference.handle))) {
    retire(shard, unlink_entry(shard, stale));
  }
  if (!add_entry(shard, function, reference, stack)) {
    live_note_loss();
  }
  unlock(shard);
}

struct entry *live_begin_release(enum type type, uintptr_t handle) {
  struct shard *shard = shard_of(hash_of(type, handle));
  if (!lock(shard)) {
    return NULL;
  }
  struct entry **link = find(shard, type, handle);
  struct entry *entry = link ? unlink_entry(shard, link) : NULL;
  unlock(shard);
  return entry;
}

void live_end_release(struct entry *entry, bool is_released) {
  struct shard *shard = shard_of(entry->hash);
  if (!lock(shard)) {
    return;
  }
  if (is_released) {
    shard->calls++;
    retire(shard, entry);
  } else {
    link_entry(shard, entry);
  }
  unlock(shard);
}

void live_find_device(enum type type, uintptr_t handle, int *device) {
  struct shard *shard = shard_of(hash_of(type, handle));
  if (!lock(shard)) {
    return;
  }
  struct entry **link = find(shard, type, handle);
  if (link) {
    *device = (*link)->reference.device;
  }
  unlock(shard);
}

static void release_where(bool (*is_released)(const struct entry *, int),
                          int device) {
  for (struct shard *shard = shards; shard < shards + COUNT(shards); shard++) {
    if (!lock(shard)) {
      continue;
    }
    for (size_t i = 0; i < shard->entries.bucket_count; i++) {
      struct entry **link = (struct entry **)&shard->entries.buckets[i];
      while (*link) {
        if (is_released(*link, device)) {
          retire(shard, unlink_entry(shard, link));
        } else {
          link = &(*link)->next;
        }
      }
    }
    unlock(shard);
  }
}

static bool may_be_on_device(const struct entry *entry, int device) {
  int own = entry->reference.device;
  return own != NO_DEVICE &&
         (own == device || own == SOME_DEVICE || device == SOME_DEVICE);
}

static bool ends_with_hsa(const struct entry *entry, int unused) {
  (void)unused;
  return types[entry->origin->function->type].traits & ENDS_WITH_HSA;
}

void live_release_device(int device) {
  release_where(may_be_on_device, device);
}

void live_release_hsa(void) { release_where(ends_with_hsa, NO_DEVICE); }

bool live_visit(void (*visit)(const struct origin *, void *), void *argument,
                uint64_t *calls) {
  uint64_t deadline = monotonic_nanoseconds() +
                      (uint64_t)LIST_PATIENCE_SECONDS * NANOSECONDS_PER_SECOND;
  bool is_whole = true;
  for (struct shard *shard = shards; shard < shards + COUNT(shards); shard++) {
    if (!lock_until(shard, deadline)) {
      is_whole = false;
      continue;
    }
    *calls += shard->calls;
    for (size_t i = 0; visit && i < shard->origins.bucket_count; i++) {
      const struct origin *origin = (struct origin *)shard->origins.buckets[i];
      for (; origin; origin = origin->next) {
        if (origin->handles > 0) {
          visit(origin, argument);
        }
      }
    }
    unlock(shard);
  }
  return is_whole && !has_loss;
}

void live_start_afresh(void) {
  for (struct shard *shard = shards; shard < shards + COUNT(shards); shard++) {
    shard->entries = shard->origins = (struct chains){NULL, 0, 0};
    shard->spare_entries = NULL;
    shard->spare_origins = NULL;
    shard->calls = 0;
    unlock(shard);
  }
  has_loss = false;
}

void live_carry_on(void) {
  for (struct shard *shard = shards; shard < shards + COUNT(shards); shard++) {
    if (shard->holder) {
      /* A thread that is gone has left the shard half changed. */
      live_start_afresh();
      live_note_loss();
      return;
    }
    shard->calls = 0;
  }
}
