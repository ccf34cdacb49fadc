/* A mock of the HSA runtime, with one CPU and as many GPUs as the variable
 * MOCK_GPUS says. Without that variable, the driver is dead. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { STATUS_OUT_OF_RESOURCES = 0x1008 };
enum { AGENT_INFO_DEVICE = 17 };

int hsa_init(void) { return getenv("MOCK_GPUS") ? 0 : STATUS_OUT_OF_RESOURCES; }

/* Agent 0 is the CPU. */
int hsa_iterate_agents(int (*visit)(uint64_t, void *), void *data) {
  for (int agent = 0; agent <= atoi(getenv("MOCK_GPUS")); agent++) {
    visit((uint64_t)agent, data);
  }
  return 0;
}

/* Answers with the kind of device, or to any other question with the name. */
int hsa_agent_get_info(uint64_t agent, int attribute, void *value) {
  int is_gpu = agent != 0;
  if (attribute == AGENT_INFO_DEVICE) {
    *(int *)value = is_gpu;
  } else {
    strcpy(value, is_gpu ? "gfx950" : "a CPU");
  }
  return 0;
}
