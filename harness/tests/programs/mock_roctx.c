/* A mock of the SDK's roctx library, which tells mock_sdk.c of each marker and
 * of the start of each range. */
#include <stdint.h>

void mock_sdk_trace(const char *message);

void roctxMarkA(const char *message) { mock_sdk_trace(message); }

int roctxRangePushA(const char *message) {
  mock_sdk_trace(message);
  return 0;
}

int roctxRangePop(void) { return 0; }

uint64_t roctxRangeStartA(const char *message) {
  mock_sdk_trace(message);
  return 1;
}

void roctxRangeStop(uint64_t range) { (void)range; }
