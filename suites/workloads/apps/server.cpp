// Launches kernels on the stand-in runtime until it is stopped.
//
// usage: server [--no-handler]
// It leaves in good order on SIGINT, unless it is told to have no handler.
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <thread>

#include "../standin/standin.h"

namespace {

std::atomic<bool> is_stopping{false};

void serve() {
  std::puts("server: ready");
  std::fflush(stdout);
  size_t total = 0;
  while (!is_stopping) {
    standin_launch(
        "sum", [](size_t i, void *sum) { *static_cast<size_t *>(sum) += i; },
        256, &total);
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

} // namespace

int main(int argc, char **) {
  if (argc == 1)
    std::signal(SIGINT, [](int) { is_stopping = true; });
  standin_init();
  // The main thread only waits. An attacher that borrows it could otherwise
  // catch it holding a lock that the attach needs.
  std::thread(serve).join();
  std::puts("server: stopped");
}
