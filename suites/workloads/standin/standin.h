/* A STAND-IN for a GPU runtime and the rocprofiler SDK. It is not ROCm: its
 * "kernels" run on the CPU. It treats tools as the SDK does, quirks included,
 * so that they can be tested without a GPU. attacher/ plays `rocprof-attach`.
 *
 * It reads the SDK's variables:
 *   ROCP_TOOL_LIBRARIES=a:b:  The tools to load. The last one is dropped unless
 *                             it is the only one or a colon follows it.
 *   ROCP_TOOL_ATTACH=1        Allows attaching, if no tool is there from the
 *                             start.
 *
 * These select a variant:
 *   STANDIN_ROCM_7_1=1        As in ROCm 7.1 and 7.2, no thread is started for
 *                             the attacher, which must borrow the main one.
 *   STANDIN_REFUSE_DETACH=1   A detach fails, and the tool never hears of it.
 */
#ifndef WORKLOADS_STANDIN_H
#define WORKLOADS_STANDIN_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* For applications. */

/* Loads and initializes the tools, as a runtime's first call does. */
void standin_init(void);

/* Calls `kernel` once for each index below `size`. `name` must stay valid. */
void standin_launch(const char *name,
                    void (*kernel)(size_t index, void *arguments), size_t size,
                    void *arguments);

/* For attachers. Both return 0 on success. */

/* The first call loads the tool, and later ones must name the same one.
 * `variables` is null, or a 32-bit count and then that many names and values,
 * each ended by a zero. */
int rocprofiler_register_attach(const char *variables, const char *tool_path);
int rocprofiler_register_detach(void);

/* For tools, in place of the SDK's tracing services. */

enum standin_phase { STANDIN_ENTER, STANDIN_EXIT };

struct standin_record {
  const char *kernel;
  uint64_t start_ns, end_ns;
};

/* A tool may define this. It runs on the launching thread, before and after
 * each kernel, and under no lock. */
void standin_on_dispatch(const char *kernel, enum standin_phase phase);

/* A tool may define this. It runs on a worker thread when the buffer is half
 * full or is flushed. The records are valid only during the call. */
void standin_on_buffer(const struct standin_record *records, size_t count);

/* Returns when the worker has delivered all records so far. Those that no tool
 * flushes are lost. The function is weak, so that a tool also loads into a host
 * without the stand-in, where it is null. */
__attribute__((weak)) void standin_flush(void);

#ifdef __cplusplus
}
#endif

#endif
