/* A mock, and no part of HIP: it has only the file name of HIP's library, which
 * is what the shipped rules go by. */
#pragma once

/* Calls `on_launch` with the kernel's name, as a runtime calls a profiler. */
void mock_hip_launch(const char *kernel, void (*on_launch)(const char *kernel));
