/* Starts the real HSA runtime, counts its agents, and shuts it down. Without a
 * GPU the start fails, which is a path worth checking too. */
#include <hsa/hsa.h>
#include <stdio.h>

static hsa_status_t count_agent(hsa_agent_t agent, void *count) {
  (void)agent;
  ++*(int *)count;
  return HSA_STATUS_SUCCESS;
}

int main(void) {
  int agents = 0;
  hsa_status_t started = hsa_init();
  if (started != HSA_STATUS_SUCCESS) {
    printf("hsa: no device (status %#x)\n", started);
    return hsa_shut_down() != HSA_STATUS_ERROR_NOT_INITIALIZED;
  }
  hsa_status_t listed = hsa_iterate_agents(count_agent, &agents);
  printf("hsa: %d agents\n", agents);
  return listed != HSA_STATUS_SUCCESS || hsa_shut_down() != HSA_STATUS_SUCCESS;
}
