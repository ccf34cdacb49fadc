/* A mock of the HSA runtime. MOCK_GPUS lists the kernel's GPUs by their
 * targets, with "-" for one that the runtime does not know. Without that
 * variable, the driver is dead.
 *
 * The Nth of them has the PCI location N and, if MOCK_UUIDS is set, the id N.
 * As in ROCr, ROCR_VISIBLE_DEVICES counts the unknown GPUs too. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { STATUS_INVALID_ARGUMENT = 0x1001, STATUS_OUT_OF_RESOURCES = 0x1008 };
enum {
  INFO_NAME = 0,
  INFO_DEVICE = 17,
  INFO_LOCATION = 0xa006,
  INFO_DOMAIN = 0xa00f,
  INFO_UUID = 0xa011,
};
enum { MAX_GPUS = 8 };

/* Agent 0 is the CPU, and agent N the kernel's Nth GPU. */
static char names[MAX_GPUS + 1][16] = {"a CPU"};
static int gpu_count;

int hsa_init(void) {
  const char *rest = getenv("MOCK_GPUS");
  if (!rest) {
    return STATUS_OUT_OF_RESOURCES;
  }
  int length;
  while (gpu_count < MAX_GPUS &&
         sscanf(rest, "%15s%n", names[gpu_count + 1], &length) == 1) {
    gpu_count++;
    rest += length;
  }
  return 0;
}

int hsa_iterate_agents(int (*visit)(uint64_t, void *), void *data) {
  const char *visible = getenv("ROCR_VISIBLE_DEVICES");
  const char *rest = visible ? visible : "0,1,2,3,4,5,6,7";
  visit(0, data);
  int index, length;
  while (sscanf(rest, "%d%n", &index, &length) == 1 && index < gpu_count) {
    if (names[index + 1][0] != '-') {
      visit((uint64_t)index + 1, data);
    }
    rest += length + (rest[length] == ',');
  }
  return 0;
}

int hsa_agent_get_info(uint64_t agent, int attribute, void *value) {
  if (attribute == INFO_NAME) {
    strcpy(value, names[agent]);
  } else if (attribute == INFO_DEVICE) {
    *(uint32_t *)value = agent != 0;
  } else if (attribute == INFO_LOCATION) {
    *(uint32_t *)value = (uint32_t)agent;
  } else if (attribute == INFO_DOMAIN) {
    *(uint32_t *)value = 0;
  } else if (attribute == INFO_UUID && getenv("MOCK_UUIDS")) {
    sprintf(value, "GPU-%016x", (unsigned)agent);
  } else {
    return STATUS_INVALID_ARGUMENT;
  }
  return 0;
}
