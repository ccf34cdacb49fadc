/* The mock that mock_hip.h describes. */
#include "mock_hip.h"

#include <stdio.h>

void mock_hip_launch(const char *kernel,
                     void (*on_launch)(const char *kernel)) {
  on_launch(kernel);
  /* Work after the call keeps this function on the callback's stack. */
  printf("mock-hip: launched %s\n", kernel);
}
