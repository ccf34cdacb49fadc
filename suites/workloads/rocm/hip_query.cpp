// Asks the real HIP runtime for its devices. Having none is no error.
#define __HIP_PLATFORM_AMD__
#include <hip/hip_runtime_api.h>

#include <cstdio>

int main() {
  int count = 0;
  const hipError_t status = hipGetDeviceCount(&count);
  for (int device = 0; device < count; device++) {
    hipDeviceProp_t properties;
    if (hipGetDeviceProperties(&properties, device) != hipSuccess)
      return 1;
    std::printf("device %d: %s\n", device, properties.gcnArchName);
  }
  std::printf("hip: %d devices\n", count);
  return status != hipSuccess && status != hipErrorNoDevice;
}
