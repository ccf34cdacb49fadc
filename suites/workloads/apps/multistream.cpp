// Runs a chain of vector kernels on several threads at once, on the stand-in
// runtime.
//
// usage: multistream STREAMS
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

#include "../standin/standin.h"

namespace {

using buffer = std::vector<long>;
constexpr int steps = 8;

void run_stream(buffer &values) {
  for (int step = 0; step < steps; step++) {
    standin_launch(
        "scale",
        [](size_t i, void *data) { (*static_cast<buffer *>(data))[i] *= 2; },
        values.size(), &values);
  }
}

} // namespace

int main(int argc, char **argv) {
  standin_init();
  std::vector<buffer> buffers(argc > 1 ? std::atoi(argv[1]) : 2,
                              buffer(4096, 1));
  std::vector<std::thread> streams;
  for (buffer &values : buffers)
    streams.emplace_back(run_stream, std::ref(values));
  for (std::thread &stream : streams)
    stream.join();

  long errors = 0;
  for (const buffer &values : buffers)
    errors += std::count_if(values.begin(), values.end(),
                            [](long v) { return v != 1 << steps; });
  std::printf("multistream: %ld errors\n", errors);
  return errors != 0;
}
