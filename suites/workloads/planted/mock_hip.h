/* A mock, and no part of HIP: it has the file name of HIP's library, which the
 * shipped rules go by, and the names of two of its functions. */
#pragma once

#include <stddef.h>

/* The memory is only an address, and must not be used. */
int hipMalloc(void **memory, size_t size);
int hipFree(void *memory);

/* Calls `on_launch` with the kernel's name, as a runtime calls a profiler. */
void mock_hip_launch(const char *kernel, void (*on_launch)(const char *kernel));
