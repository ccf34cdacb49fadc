/* Makes the kind of TSan report that its argument names. Each stack has a
 * function of its own, so that a rule can name any one of them. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define APART __attribute__((noinline))

char shared_bytes[64];
volatile size_t length = 8;
static char *target = shared_bytes;
static pthread_mutex_t first, second;
static int is_written;

APART void create_mutexes(void) {
  pthread_mutex_init(&first, NULL);
  pthread_mutex_init(&second, NULL);
}

APART void allocate_target(void) { target = malloc(64); }

APART void *write_early(void *unused) {
  pthread_mutex_lock(&first);
  memset(target, 1, length);
  pthread_mutex_unlock(&first);
  /* A relaxed store orders the two writes in time, and means nothing to TSan.
   */
  __atomic_store_n(&is_written, 1, __ATOMIC_RELAXED);
  return unused;
}

APART void take_a_nap(void) {
  while (!__atomic_load_n(&is_written, __ATOMIC_RELAXED)) {
    usleep(1000);
  }
  usleep(20000);
}

APART void write_late(void) { target[0] = 2; }

APART void start_worker(pthread_t *worker) {
  pthread_create(worker, NULL, write_early, NULL);
}

APART void lock_both(pthread_mutex_t *outer, pthread_mutex_t *inner) {
  pthread_mutex_lock(outer);
  pthread_mutex_lock(inner);
  pthread_mutex_unlock(inner);
  pthread_mutex_unlock(outer);
}

APART void lock_forwards(void) { lock_both(&first, &second); }

APART void lock_backwards(void) { lock_both(&second, &first); }

APART void keep_locked(void) { pthread_mutex_lock(&second); }

APART void destroy_mutex(void) { pthread_mutex_destroy(&second); }

int main(int count, char **words) {
  const char *kind = words[count - 1];
  pthread_t worker;
  create_mutexes();
  if (strcmp(kind, "deadlock") == 0) {
    lock_forwards();
    lock_backwards();
    return 0;
  }
  if (strcmp(kind, "mutex") == 0) {
    keep_locked();
    destroy_mutex();
    return 0;
  }
  if (strcmp(kind, "heap") == 0) {
    allocate_target();
  }
  start_worker(&worker);
  take_a_nap();
  if (strcmp(kind, "thread") == 0) {
    return 0;
  }
  write_late();
  return pthread_join(worker, NULL);
}
