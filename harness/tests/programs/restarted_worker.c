/* A mock of a library that keeps a worker thread, as the rocprofiler SDK does.
 * It starts one when it is loaded and in every forked child, and joins it at
 * exit. Only the worker's own stack points to its state. */
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>

static pthread_t worker;
static sem_t has_started;
static sem_t may_stop;

static void *work(void *unused) {
  void *volatile state = malloc(40);
  sem_post(&has_started);
  while (sem_wait(&may_stop) != 0) {
  }
  free(state);
  return unused;
}

static void start_worker(void) {
  sem_init(&has_started, 0, 0);
  sem_init(&may_stop, 0, 0);
  pthread_create(&worker, NULL, work, NULL);
  while (sem_wait(&has_started) != 0) {
  }
}

__attribute__((constructor)) static void load(void) {
  start_worker();
  pthread_atfork(NULL, NULL, start_worker);
}

__attribute__((destructor)) static void unload(void) {
  sem_post(&may_stop);
  pthread_join(worker, NULL);
}
