/* A forgotten hipFree, planted on purpose in a program for a mock of HIP. */
#include "mock_hip.h"

enum { MATRIX_BYTES = 1 << 20 };

int main(void) {
  void *input;
  void *output;
  if (hipMalloc(&input, MATRIX_BYTES) || hipMalloc(&output, MATRIX_BYTES)) {
    return 1;
  }
  return hipFree(input);
}
