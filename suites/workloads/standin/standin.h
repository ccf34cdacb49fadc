/* A STAND-IN for a GPU runtime and the rocprofiler SDK. It is not ROCm: its
 * "kernels" run on the CPU. It loads tools and calls them in the SDK's order,
 * so that they can be tested without a GPU. */
#ifndef WORKLOADS_STANDIN_H
#define WORKLOADS_STANDIN_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Loads and initializes the tools in ROCP_TOOL_LIBRARIES, as hsa_init does. */
void standin_init(void);

/* Part of standin_init. */
void standin_start_attach_thread(void);

/* Calls `kernel` once for each index below `size`. */
void standin_launch(const char *name,
                    void (*kernel)(size_t index, void *arguments), size_t size,
                    void *arguments);

/* What an attacher makes the SDK do. The first attach loads the tool. Both
 * return 0 on success. */
int standin_attach(const char *tool_path);
int standin_detach(void);

/* A tool may define this to hear of each launch. It takes the place of the
 * SDK's tracing services. */
void standin_on_dispatch(const char *kernel, uint64_t start_ns,
                         uint64_t end_ns);

#ifdef __cplusplus
}
#endif

#endif
