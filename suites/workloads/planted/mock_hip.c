/* The mock that mock_hip.h describes. */
#include "mock_hip.h"

#include <stdint.h>
#include <stdio.h>

int hipMalloc(void **memory, size_t size) {
  static uintptr_t next_address = 4096;
  *memory = (void *)next_address;
  next_address += size;
  return 0;
}

int hipFree(void *memory) {
  (void)memory;
  return 0;
}

void mock_hip_launch(const char *kernel,
                     void (*on_launch)(const char *kernel)) {
  on_launch(kernel);
  /* Work after the call keeps this function on the callback's stack. */
  printf("mock-hip: launched %s\n", kernel);
}
