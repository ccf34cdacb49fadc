/* A tool for the mock of HIP, whose functions steps.c calls. Each leak has a
 * size of its own, by which the tests know it. */
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

void hip_leak(void);
void hip_hold(void *block);
void hip_subscribe(void (*subscriber)(void));
void drm_hold(void *block);

static void *volatile sink;

static void leak_in_callback(void) {
  sink = malloc(103);
  sink = NULL;
}

static void leak_through_libc(void) {
  sink = getcwd(NULL, 1004);
  sink = NULL;
}

static void call_hip_again(void) {
  hip_leak();
  sink = NULL;
}

void subscribe_leak(void) { hip_subscribe(leak_in_callback); }

void subscribe_leak_through_libc(void) { hip_subscribe(leak_through_libc); }

void subscribe_call_of_hip(void) { hip_subscribe(call_hip_again); }

void give_to_hip(void) { hip_hold(malloc(201)); }

void give_to_drm(void) { drm_hold(malloc(202)); }

/* Both blocks are indirect leaks, as one that an excused block holds is. */
void leak_cycle(void) {
  void *volatile *blocks[2];
  for (volatile int i = 0; i < 2; i++) {
    blocks[i] = malloc(203);
  }
  blocks[0][0] = (void *)blocks[1];
  blocks[1][0] = (void *)blocks[0];
}

static void *call_exit(void *unused) {
  exit(0);
  return unused;
}

void exit_from_thread(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, call_exit, NULL);
  pthread_join(thread, NULL);
}

void use_up_descriptors(void) {
  struct rlimit limit = {64, 64};
  setrlimit(RLIMIT_NOFILE, &limit);
  while (open("/dev/null", O_RDONLY) >= 0) {
  }
}
