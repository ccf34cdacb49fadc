/* The part of HIP and HSA that mock_handles.c plays. */
#pragma once

#include <stddef.h>

typedef void *handle;
typedef void callback(void *argument);

struct extent {
  size_t width, height, depth;
};

struct pitched {
  handle memory;
  size_t pitch, width, height;
};

struct ipc_handle {
  char bytes[64];
};

int hipMalloc(handle *memory, size_t size);
int hipMallocPitch(handle *memory, size_t *pitch, size_t width, size_t height);
int hipMalloc3D(struct pitched *memory, struct extent extent);
int hipMallocAsync(handle *memory, size_t size, handle stream);
int hipHostMalloc(handle *memory, size_t size, unsigned flags);
int hipHostAlloc(handle *memory, size_t size, unsigned flags);
int hipFree(handle memory);
int hipHostFree(handle memory);
int hipIpcOpenMemHandle(handle *memory, struct ipc_handle ipc, unsigned flags);
int hipStreamCreate(handle *stream);
int hipStreamDestroy(handle stream);
int hipEventCreate(handle *event);
int hipGraphCreate(handle *graph, unsigned flags);
int hipGraphDestroy(handle graph);
int hipStreamBeginCaptureToGraph(handle stream, handle graph);
int hipStreamEndCapture_spt(handle stream, handle *graph);
int hipMemCreate(handle *allocation, size_t size, void *, unsigned long);
int hipMemRetainAllocationHandle(handle *allocation, void *address);
int hipMemRelease(handle allocation);
int hipSetDevice(int device);
int hipDeviceReset(void);
int hipGetProcAddress(const char *name, void **function, int, long, int *);
/* This starts HSA, and acquires handles for the runtime's own use. */
int hipInit(unsigned flags);
int hipLaunchHostFunc(handle stream, callback *function, void *argument);

int hsa_init(void);
int hsa_shut_down(void);
int hsa_signal_create(long value, unsigned count, void *agents, handle *signal);
int hsa_signal_destroy(handle signal);
int hsa_memory_allocate(long region, size_t size, handle *memory);
int hsa_amd_memory_pool_free(handle memory);
int hsa_queue_create(long agent, unsigned size, int type, void *on_error,
                     void *data, unsigned private_size, unsigned group_size,
                     handle *queue);
int hsa_code_object_reader_create_from_file(int fd, handle *reader);

/* No real library has these. The first frees the calling thread's latest
 * handle without a call that could be seen. */
void mock_release_unseen(void);
void mock_fail_next_call(void);
