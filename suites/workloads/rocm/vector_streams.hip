// Kernels and copies on several HIP streams, with the result checked on the
// host.
//
// usage: vector_streams STREAMS [--until-stopped]
#include <hip/hip_runtime.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

namespace {

constexpr unsigned block = 256, blocks = 64, length = block * blocks;
constexpr size_t bytes = length * sizeof(float);
std::atomic<bool> is_stopping{false};

void check(hipError_t status) {
  if (status == hipSuccess)
    return;
  std::fprintf(stderr, "HIP error: %s\n", hipGetErrorString(status));
  std::exit(1);
}

struct lane {
  hipStream_t stream;
  float *host, *device;
};

} // namespace

__global__ void scale_and_shift(float *values) {
  const unsigned at = blockIdx.x * blockDim.x + threadIdx.x;
  values[at] = 2 * values[at] + 1;
}

long run_round(const std::vector<lane> &lanes) {
  for (const lane &one : lanes) {
    std::fill_n(one.host, length, 3.0f);
    check(hipMemcpyAsync(one.device, one.host, bytes, hipMemcpyHostToDevice,
                         one.stream));
    scale_and_shift<<<blocks, block, 0, one.stream>>>(one.device);
    check(hipGetLastError());
    check(hipMemcpyAsync(one.host, one.device, bytes, hipMemcpyDeviceToHost,
                         one.stream));
  }
  long errors = 0;
  for (const lane &one : lanes) {
    check(hipStreamSynchronize(one.stream));
    errors += length - std::count(one.host, one.host + length, 7.0f);
  }
  return errors;
}

// The main thread only waits. ROCm 7.1 and 7.2 borrow it for an attach, and
// could otherwise catch it holding a lock that the attach needs.
long run_until_stopped(const std::vector<lane> &lanes) {
  long errors = 0;
  std::thread([&] {
    std::puts("vector-streams: ready");
    std::fflush(stdout);
    while (!is_stopping)
      errors += run_round(lanes);
  }).join();
  return errors;
}

int main(int argc, char **argv) {
  std::signal(SIGINT, [](int) { is_stopping = true; });
  std::vector<lane> lanes(argc > 1 ? std::atoi(argv[1]) : 1);
  for (lane &one : lanes) {
    check(hipMalloc(&one.device, bytes));
    check(hipHostMalloc(&one.host, bytes));
    check(hipStreamCreate(&one.stream));
  }
  const long errors = argc > 2 ? run_until_stopped(lanes) : run_round(lanes);
  for (const lane &one : lanes) {
    check(hipStreamDestroy(one.stream));
    check(hipHostFree(one.host));
    check(hipFree(one.device));
  }
  std::printf("vector-streams: %ld errors\n", errors);
  return errors != 0;
}
