/* Takes the steps that its arguments name, on the mocks of mock_handles.c. It
 * also serves as a library, whose functions are the steps. */
#define _GNU_SOURCE
#include "mock_handles.h"

#include <alloca.h>
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))
#define CHECK(call) ((call) == 0 ? (void)0 : abort())

static handle memory, stream, other;

NOINLINE void leak_memory(void) { CHECK(hipMalloc(&memory, 4096)); }
NOINLINE void leak_stream(void) { CHECK(hipStreamCreate(&stream)); }
void free_memory(void) { CHECK(hipFree(memory)); }
void leak_event(void) { CHECK(hipEventCreate(&other)); }
void leak_host(void) { CHECK(hipHostAlloc(&memory, 100, 0)); }
void leak_on_stream(void) { CHECK(hipMallocAsync(&memory, 50, stream)); }
void start_hip(void) { CHECK(hipInit(0)); }
void allocate_nothing(void) { CHECK(hipMalloc(&other, 0) || hipFree(NULL)); }
void fail_next(void) { mock_fail_next_call(); }
void try_malloc(void) { hipMalloc(&other, 8); }
void try_free(void) { hipFree(memory); }
void release_unseen(void) { mock_release_unseen(); }
void destroy_as_stream(void) { CHECK(hipStreamDestroy(memory)); }
void device_0(void) { CHECK(hipSetDevice(0)); }
void device_1(void) { CHECK(hipSetDevice(1)); }
void reset(void) { CHECK(hipDeviceReset()); }
void create_counted(void) { CHECK(hipMemCreate(&memory, 64, NULL, 0)); }
void retain(void) { CHECK(hipMemRetainAllocationHandle(&other, memory)); }
void release(void) { CHECK(hipMemRelease(memory)); }
void start_hsa(void) { CHECK(hsa_init()); }
void stop_hsa(void) { CHECK(hsa_shut_down()); }
void leak_signal(void) { CHECK(hsa_signal_create(0, 0, NULL, &other)); }

void leak_reader(void) {
  CHECK(hsa_code_object_reader_create_from_file(0, &other));
}

void free_in_other_ways(void) {
  CHECK(hipHostMalloc(&memory, 1, 0) || hipFree(memory));
  CHECK(hipMalloc(&memory, 1) || hipHostFree(memory));
  CHECK(hsa_memory_allocate(0, 1, &memory) || hsa_amd_memory_pool_free(memory));
}

void leak_by_odd_calls(void) {
  struct pitched pitched;
  CHECK(hipMalloc3D(&pitched, (struct extent){10, 3, 2}));
  CHECK(hipIpcOpenMemHandle(&other, (struct ipc_handle){{[63] = 7}}, 1));
  CHECK(hsa_queue_create(0, 0, 0, NULL, NULL, 0, 7, &other));
}

void capture(void) { CHECK(hipStreamEndCapture_spt(NULL, &other)); }

void capture_to_graph(void) {
  CHECK(hipGraphCreate(&other, 0) || hipStreamBeginCaptureToGraph(0, other));
  capture();
  CHECK(hipGraphDestroy(other));
}

void free_by_address(void) {
  int (*function)(handle);
  CHECK(hipGetProcAddress("hipFree", (void **)&function, 0, 0, NULL));
  CHECK(function(memory));
}

void leak_by_address(void) {
  int (*function)(handle *);
  CHECK(hipGetProcAddress("hipStreamCreate", (void **)&function, 0, 0, NULL));
  CHECK(function(&other));
}

static void leaking_callback(void *unused) { leak_memory(); }
void leak_in_callback(void) { hipLaunchHostFunc(0, leaking_callback, NULL); }

/* This is what a callback comes to whose last call is a tail call. */
void release_in_tail_call(void) {
  hipLaunchHostFunc(NULL, (callback *)hipMemRelease, memory);
}

/* The compilers describe this frame in their most roundabout way. */
NOINLINE void leak_under_odd_frame(void) {
  _Alignas(64) volatile char aligned[64];
  volatile char *sized = alloca((size_t)getpid() % 64 + 1);
  aligned[0] = sized[0] = 0;
  leak_memory();
  aligned[1] = sized[0];
}

static void *churn(void *unused) {
  enum { HELD = 500 };
  handle held[HELD];
  for (int round = 0; round < 20; round++) {
    for (int i = 0; i < HELD; i++) {
      CHECK(hipMalloc(&held[i], 1));
    }
    for (int i = 0; i < HELD; i++) {
      CHECK(hipFree(held[i]));
    }
  }
  CHECK(hipMalloc(&held[0], 1));
  return unused;
}

void churn_in_threads(void) {
  pthread_t threads[8];
  for (int i = 0; i < 8; i++) {
    CHECK(pthread_create(&threads[i], NULL, churn, NULL));
  }
  for (int i = 0; i < 8; i++) {
    CHECK(pthread_join(threads[i], NULL));
  }
}

static long peak_kibibytes(void) {
  struct rusage usage;
  CHECK(getrusage(RUSAGE_SELF, &usage));
  return usage.ru_maxrss;
}

/* Each path gives another stack, and each round new addresses. */
NOINLINE static void use_two_handles(unsigned path) {
  if (path == 1) {
    CHECK(hipMalloc(&memory, 1) || hipMalloc(&other, 1));
    CHECK(hipFree(memory) || hipFree(other));
  } else if (path % 2) {
    use_two_handles(path / 2);
    __asm__ volatile("nop");
  } else {
    use_two_handles(path / 2);
    __asm__ volatile("");
  }
}

void churn_in_little_memory(void) {
  long before = peak_kibibytes();
  for (unsigned path = 1; path < 200000; path++) {
    use_two_handles(path);
  }
  CHECK(peak_kibibytes() - before > 4096);
}

/* No new mapping succeeds while the handles pile up. */
void fill_table(void) {
  struct rlimit before;
  CHECK(getrlimit(RLIMIT_AS, &before));
  CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){0, before.rlim_max}));
  for (int i = 0; i < 20000; i++) {
    CHECK(hipMalloc(&other, 1));
  }
  CHECK(setrlimit(RLIMIT_AS, &before));
}

static void in_child(void (*step)(void)) {
  if (fork() == 0) {
    step();
    _exit(0);
  }
  wait(NULL);
}

void end_at_once(void) { _exit(0); }
void end_quickly(void) { quick_exit(0); }
void end_by_exit(void) { exit(0); }
void end_by_exec(void) { execlp("true", "true", (char *)NULL); }
void fail_to_exec(void) { execl("./not-a-program", "", (char *)NULL); }
void become_daemon(void) { CHECK(daemon(1, 1)); }
void free_at_exit(void) { atexit(free_memory); }

static void leak_and_die(void) {
  leak_stream();
  raise(SIGKILL);
}

void child_exits(void) { in_child(end_by_exit); }
void child_leaks(void) { in_child(leak_stream); }
void child_is_killed(void) { in_child(leak_and_die); }

#ifdef IS_TOOL
void rocprofiler_configure(void) { CHECK(hipStreamCreate(&stream)); }
#endif

void serve(void) {
  void *tool = dlopen("./libtool.so", RTLD_NOW);
  ((void (*)(void))dlsym(tool, "rocprofiler_configure"))();
  puts("serving");
  fflush(stdout);
  for (;;) {
    pause();
  }
}

int main(int argc, char **argv) {
  for (int i = 1; i < argc; i++) {
    void (*step)(void) = (void (*)(void))dlsym(RTLD_DEFAULT, argv[i]);
    if (!step) {
      fprintf(stderr, "no step %s\n", argv[i]);
      return 2;
    }
    step();
  }
  return 0;
}
