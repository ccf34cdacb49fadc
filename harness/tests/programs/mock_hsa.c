/* A MOCK of the HSA runtime: one CPU, and MOCK_GPUS GPUs. Without that
 * variable, the driver is dead. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

int hsa_init(void) { return getenv("MOCK_GPUS") ? 0 : 0x1008; }

int hsa_iterate_agents(int (*visit)(uint64_t, void *), void *data) {
  for (int agent = 0; agent <= atoi(getenv("MOCK_GPUS")); agent++)
    visit((uint64_t)agent, data);
  return 0;
}

int hsa_agent_get_info(uint64_t agent, int attribute, void *value) {
  if (attribute == 17)
    *(int *)value = agent != 0;
  else
    strcpy(value, agent ? "gfx950" : "a CPU");
  return 0;
}
