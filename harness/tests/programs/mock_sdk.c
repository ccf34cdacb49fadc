/* A mock of the rocprofiler SDK: the one entry point through which a tool that
 * links it is handed over. */
#include <stdio.h>
#include <stdlib.h>

#include "../../../suites/workloads/rocprofiler_abi.h"

static rocprofiler_tool_configure_result_t tool;

static void finalize(void) { tool.finalize(tool.tool_data); }

int rocprofiler_force_configure(__typeof__(rocprofiler_configure) *configure) {
  static rocprofiler_client_id_t client = {sizeof client, NULL, 0};
  puts("force_configure");
  const rocprofiler_tool_configure_result_t *result =
      configure(10000, "1.0.0", 0, &client);
  if (!result) {
    /* The tool has declined. */
    return 0;
  }
  tool = *result;
  tool.initialize(NULL, tool.tool_data);
  return atexit(finalize);
}
