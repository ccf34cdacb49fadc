/* A leak, planted on purpose in a callback from a mock of HIP. */
#include <stdio.h>
#include <stdlib.h>

#include "mock_hip.h"

enum { ROW_CAPACITY = 256 };

static void forget_launch_row(const char *kernel) {
  char *row = malloc(ROW_CAPACITY);
  snprintf(row, ROW_CAPACITY, "launch,%s", kernel);
  puts(row);
}

int main(void) {
  mock_hip_launch("transpose", forget_launch_row);
  return 0;
}
