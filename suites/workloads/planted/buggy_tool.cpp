// A tool for the stand-in, with bugs planted on purpose. PLANTED_BUG chooses
// one: leak-in-buffer, dead-static, growth or deadlock.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <thread>
#include <vector>

#include "../rocprofiler_abi.h"
#include "../standin/standin.h"

namespace {

bool is_planted(const char *bug) {
  const char *chosen = std::getenv("PLANTED_BUG");
  return chosen && std::strcmp(chosen, bug) == 0;
}

// This is first used in a callback, which is after the SDK has registered its
// exit handler. So it is destroyed before that handler calls tool_finalize.
std::vector<const char *> &launched_kernels() {
  static std::vector<const char *> kernels;
  return kernels;
}

void tool_finalize(void *) {
  if (standin_flush)
    standin_flush();
  if (is_planted("dead-static"))
    std::printf("first kernel: %s\n", launched_kernels().front());
}

// Every session stays in this list, so no leak check finds it.
struct session {
  char name[4096];
  session *earlier;
} *latest_session;

int tool_attach(rocprofiler_client_callback_t, rocprofiler_context_id_t *,
                uint64_t, void *) {
  latest_session = new session{{}, latest_session};
  std::puts(std::strcpy(latest_session->name, "attached"));
  return 0;
}

std::mutex output_lock;

void write_output() {
  std::lock_guard<std::mutex> guard(output_lock);
  std::puts("output written");
}

// The writer needs the lock, so it must be released before the join.
void tool_detach(void *) {
  std::unique_lock<std::mutex> guard(output_lock);
  std::thread writer(write_output);
  if (!is_planted("deadlock"))
    guard.unlock();
  writer.join();
}

} // namespace

void standin_on_dispatch(const char *kernel, standin_phase phase) {
  if (is_planted("dead-static") && phase == STANDIN_ENTER)
    launched_kernels().push_back(kernel);
}

void standin_on_buffer(const standin_record *records, size_t count) {
  for (size_t i = 0; i < count; i++) {
    auto *copy = new standin_record(records[i]);
    std::puts(copy->kernel);
    if (!is_planted("leak-in-buffer"))
      delete copy;
  }
}

rocprofiler_tool_configure_result_t *
rocprofiler_configure(uint32_t, const char *, uint32_t,
                      rocprofiler_client_id_t *client) {
  static rocprofiler_tool_configure_result_t result{sizeof result, nullptr,
                                                    tool_finalize, nullptr};
  client->name = "buggy-tool";
  return &result;
}

rocprofiler_tool_configure_attach_result_t *
rocprofiler_configure_attach(uint32_t, const char *, uint32_t,
                             rocprofiler_client_id_t *) {
  static rocprofiler_tool_configure_attach_result_t result{
      sizeof result, tool_attach, tool_detach, nullptr};
  return &result;
}
