/* Collects records, and delivers them to the tools on a worker thread. */
#define _GNU_SOURCE
#include <pthread.h>

#include "common.h"
#include "internal.h"

enum { CAPACITY = 32, WATERMARK = CAPACITY / 2 };

/* The lock guards all that follows it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static struct standin_record records[CAPACITY];
static size_t record_count;
static uint64_t flushes_asked, flushes_done;
static pthread_t worker;
static bool has_worker;

static void *deliver_records(void *unused) {
  pthread_mutex_lock(&lock);
  while (has_worker) {
    if (record_count < WATERMARK && flushes_done == flushes_asked) {
      pthread_cond_wait(&changed, &lock);
      continue;
    }
    struct standin_record batch[CAPACITY];
    const size_t count = record_count;
    const uint64_t flushes_served = flushes_asked;
    memcpy(batch, records, count * sizeof *batch);
    record_count = 0;

    pthread_mutex_unlock(&lock);
    if (count > 0)
      tools_deliver(batch, count);
    pthread_mutex_lock(&lock);

    flushes_done = flushes_served;
    pthread_cond_broadcast(&changed);
  }
  pthread_mutex_unlock(&lock);
  return unused;
}

/* The caller holds the lock. */
static void create_worker(void) {
  if (pthread_create(&worker, NULL, deliver_records, NULL))
    LOG(FATAL, "cannot start the thread for buffer callbacks");
  has_worker = true;
}

/* The worker would wait for itself, if a callback flushed or called exit. */
static bool can_wait_for_worker(void) {
  return has_worker && !pthread_equal(worker, pthread_self());
}

static void before_fork(void) { pthread_mutex_lock(&lock); }

static void after_fork_in_parent(void) { pthread_mutex_unlock(&lock); }

static void after_fork_in_child(void) {
  /* The threads that were waiting on it do not exist in the child. */
  pthread_cond_init(&changed, NULL);
  if (has_worker)
    create_worker();
  pthread_mutex_unlock(&lock);
}

void buffer_start_worker(void) {
  pthread_mutex_lock(&lock);
  create_worker();
  pthread_mutex_unlock(&lock);
  pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

void buffer_join_worker(void) {
  pthread_mutex_lock(&lock);
  const bool can_join = can_wait_for_worker();
  has_worker = false;
  pthread_cond_broadcast(&changed);
  pthread_mutex_unlock(&lock);
  if (can_join)
    pthread_join(worker, NULL);
}

void buffer_add(struct standin_record record) {
  pthread_mutex_lock(&lock);
  while (record_count == CAPACITY && can_wait_for_worker())
    pthread_cond_wait(&changed, &lock);
  if (record_count < CAPACITY)
    records[record_count++] = record;
  if (record_count >= WATERMARK)
    pthread_cond_broadcast(&changed);
  pthread_mutex_unlock(&lock);
}

void standin_flush(void) {
  pthread_mutex_lock(&lock);
  const uint64_t flush = ++flushes_asked;
  pthread_cond_broadcast(&changed);
  while (flushes_done < flush && can_wait_for_worker())
    pthread_cond_wait(&changed, &lock);
  pthread_mutex_unlock(&lock);
}
