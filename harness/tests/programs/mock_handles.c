/* A MOCK of HIP or, with -DMOCK_HSA, of HSA, since the real ones need a device.
 * It has their names and, by mock_handles.map, their symbol versions. A handle
 * is only a number, and a thread's latest one is used again once it is free. */
#include "mock_handles.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

static uintptr_t handle_count;
static __thread handle latest;
static __thread bool is_latest_free;
static __thread bool next_call_fails;

static bool fails(void) {
  bool has_failed = next_call_fails;
  next_call_fails = false;
  return has_failed;
}

/* Like the real calls, one that fails may still write its result. */
static int acquire(handle *result) {
  if (!is_latest_free) {
    latest =
        (handle)(__atomic_add_fetch(&handle_count, 1, __ATOMIC_RELAXED) << 12);
  }
  is_latest_free = false;
  *result = latest;
  return fails();
}

static int release(handle released) {
  if (fails()) {
    return 1;
  }
  is_latest_free |= released && released == latest;
  return 0;
}

#ifdef MOCK_HSA

int hsa_init(void) {
  handle own;
  return hsa_signal_create(0, 0, NULL, &own);
}

int hsa_shut_down(void) { return 0; }

int hsa_signal_create(long value, unsigned count, void *agents,
                      handle *signal) {
  return acquire(signal);
}

int hsa_signal_destroy(handle signal) { return release(signal); }

int hsa_memory_allocate(long region, size_t size, handle *memory) {
  return acquire(memory);
}

int hsa_amd_memory_pool_free(handle memory) { return release(memory); }

int hsa_queue_create(long agent, unsigned size, int type, void *on_error,
                     void *data, unsigned private_size, unsigned group_size,
                     handle *queue) {
  return group_size == 7 ? acquire(queue) : 1;
}

int hsa_code_object_reader_create_from_file(int fd, handle *reader) {
  return acquire(reader);
}

#else

enum { PITCH = 256 };

static bool has_started;
static handle captured_graph;

void mock_release_unseen(void) { is_latest_free = true; }
void mock_fail_next_call(void) { next_call_fails = true; }

int hipInit(unsigned flags) {
  handle own;
  has_started = true;
  return hsa_init() || hsa_signal_create(0, 0, NULL, &own) ||
         hipHostMalloc(&own, 64, 0);
}

__attribute__((destructor)) static void stop(void) {
  if (has_started) {
    hsa_shut_down();
  }
}

int hipMalloc(handle *memory, size_t size) {
  *memory = NULL;
  return size ? acquire(memory) : 0;
}

int hipMallocPitch(handle *memory, size_t *pitch, size_t width, size_t height) {
  *pitch = PITCH;
  return acquire(memory);
}

int hipMalloc3D(struct pitched *memory, struct extent extent) {
  return hipMallocPitch(&memory->memory, &memory->pitch, extent.width,
                        extent.height * extent.depth);
}

int hipMallocAsync(handle *memory, size_t size, handle stream) {
  return acquire(memory);
}

int hipHostMalloc(handle *memory, size_t size, unsigned flags) {
  return acquire(memory);
}

int hipHostAlloc(handle *memory, size_t size, unsigned flags) {
  return hipHostMalloc(memory, size, flags);
}

int hipFree(handle memory) { return release(memory); }
int hipHostFree(handle memory) { return hipFree(memory); }

int hipIpcOpenMemHandle(handle *memory, struct ipc_handle ipc, unsigned flags) {
  return ipc.bytes[63] == 7 && flags == 1 ? acquire(memory) : 1;
}

int hipStreamCreate(handle *stream) { return acquire(stream); }
int hipStreamDestroy(handle stream) { return release(stream); }
int hipEventCreate(handle *event) { return acquire(event); }
int hipGraphCreate(handle *graph, unsigned flags) { return acquire(graph); }
int hipGraphDestroy(handle graph) { return release(graph); }

int hipStreamBeginCaptureToGraph(handle stream, handle graph) {
  captured_graph = graph;
  return 0;
}

int hipStreamEndCapture_spt(handle stream, handle *graph) {
  *graph = captured_graph;
  return captured_graph ? 0 : acquire(graph);
}

int hipMemCreate(handle *allocation, size_t size, void *properties,
                 unsigned long flags) {
  return acquire(allocation);
}

int hipMemRetainAllocationHandle(handle *allocation, void *address) {
  *allocation = address;
  return 0;
}

int hipMemRelease(handle allocation) { return 0; }
int hipSetDevice(int device) { return 0; }
int hipDeviceReset(void) { return 0; }

int hipGetProcAddress(const char *name, void **function, int version,
                      long flags, int *status) {
  *function = strcmp(name, "hipFree") ? (void *)acquire : (void *)release;
  return 0;
}

int hipLaunchHostFunc(handle stream, callback *function, void *argument) {
  function(argument);
  return fails();
}

#endif
