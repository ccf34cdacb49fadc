/* The part of the rocprofiler SDK's tool ABI that these workloads use, so that
 * they build without ROCm. */
#ifndef WORKLOADS_ROCPROFILER_ABI_H
#define WORKLOADS_ROCPROFILER_ABI_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
  size_t size;
  const char *name;
  uint32_t handle;
} rocprofiler_client_id_t;

typedef struct {
  uint64_t handle;
} rocprofiler_context_id_t;

typedef void (*rocprofiler_client_callback_t)(rocprofiler_client_id_t);

typedef struct {
  size_t size;
  int (*initialize)(rocprofiler_client_callback_t finalize_early,
                    void *tool_data);
  void (*finalize)(void *tool_data);
  void *tool_data;
} rocprofiler_tool_configure_result_t;

typedef struct {
  size_t size;
  int (*tool_attach)(rocprofiler_client_callback_t detach,
                     rocprofiler_context_id_t *contexts, uint64_t count,
                     void *tool_data);
  void (*tool_detach)(void *tool_data);
  void *tool_data;
} rocprofiler_tool_configure_attach_result_t;

/* A tool defines these. Null declines. */
rocprofiler_tool_configure_result_t *
rocprofiler_configure(uint32_t version, const char *runtime_version,
                      uint32_t priority, rocprofiler_client_id_t *client);
rocprofiler_tool_configure_attach_result_t *
rocprofiler_configure_attach(uint32_t version, const char *runtime_version,
                             uint32_t priority,
                             rocprofiler_client_id_t *client);

#ifdef __cplusplus
}
#endif

#endif
