// A tool for mock_sdk.c or for the host alone. The variable DEED names what it
// does besides counting its callbacks.
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <stdexcept>

#include "../../../suites/workloads/rocprofiler_abi.h"

extern "C" int rocprofiler_force_configure(decltype(rocprofiler_configure) *)
    __attribute__((weak));

namespace {
std::atomic<int> calls, threads;
void *volatile sink;
volatile int unguarded;
thread_local const char *last_message;

bool does(const char *deed) {
  const char *asked = std::getenv("DEED");
  return asked && std::strcmp(asked, deed) == 0;
}

int initialize(rocprofiler_client_callback_t, void *) {
  std::atexit([] { std::puts("handler from initialize"); });
  try {
    throw std::runtime_error("this is caught at once");
  } catch (const std::exception &) {
    return 0;
  }
}

int attach(rocprofiler_client_callback_t, rocprofiler_context_id_t *, uint64_t,
           void *) {
  std::atexit([] { std::puts("handler from attach"); });
  if (does("quit in attach"))
    std::exit(0);
  return 0;
}

void finalize(void *) {
  std::printf("%d calls from %d threads\n", calls.load(), threads.load());
  if (does("quit in finalize"))
    std::exit(0);
}

__attribute__((constructor)) void register_itself() {
  if (does("register itself"))
    rocprofiler_force_configure(rocprofiler_configure);
}
} // namespace

extern "C" void on_marker(const char *message) {
  // Relaxed, so that the counters order nothing and hide no race.
  calls.fetch_add(1, std::memory_order_relaxed);
  if (!last_message)
    threads.fetch_add(1, std::memory_order_relaxed);
  else if (does("keep the message"))
    unguarded = *last_message;
  last_message = message;
  if (does("leak")) {
    sink = std::malloc(10);
    sink = nullptr;
  }
  if (does("race"))
    unguarded = unguarded + 1;
}

rocprofiler_tool_configure_result_t *
rocprofiler_configure(uint32_t, const char *, uint32_t,
                      rocprofiler_client_id_t *) {
  static rocprofiler_tool_configure_result_t result{sizeof result, initialize,
                                                    finalize, nullptr};
  return &result;
}

rocprofiler_tool_configure_attach_result_t *
rocprofiler_configure_attach(uint32_t, const char *, uint32_t,
                             rocprofiler_client_id_t *) {
  static rocprofiler_tool_configure_attach_result_t result{
      sizeof result, attach, nullptr, nullptr};
  return &result;
}
