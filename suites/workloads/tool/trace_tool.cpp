// A small tool library on the rocprofiler ABI. It keeps the records that its
// buffer callback gets, and writes them as CSV when it detaches or finalizes.
// Like rocprofv3's tool, it then leaves its output buffers to the OS.
//
//   TRACE_OUTPUT    the CSV file (default: none is written)
//   TRACE_ASYNC_MS  write on a thread that outlives the detach and takes this
//                   long, as rocprofv3 does
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "../rocprofiler_abi.h"
#include "../standin/standin.h"

namespace rocprofiler::tool {

struct record {
  std::string name;
  uint64_t start_ns, end_ns;
};

struct state {
  std::mutex lock;
  std::vector<record> records;
  // An attacher calls the tool on one thread, and exit finalizes it on another.
  std::mutex writer_lock;
  std::thread writer;
};

// The state is never destroyed, because a static object that is first used
// after tool_initialize would be gone by tool_finalize.
state &current() {
  static auto *instance = new state;
  return *instance;
}

void add_record(record entry) {
  const std::lock_guard<std::mutex> held(current().lock);
  current().records.push_back(std::move(entry));
}

void flush_buffer() {
  if (standin_flush)
    standin_flush();
}

std::vector<record> take_records() {
  const std::lock_guard<std::mutex> held(current().lock);
  return std::exchange(current().records, {});
}

void generate_output(const std::vector<record> &records) {
  constexpr size_t row_capacity = 1000;
  char *row = new char[row_capacity]; // left to the OS
  const char *path = std::getenv("TRACE_OUTPUT");
  std::FILE *file = path ? std::fopen(path, "a") : nullptr;
  for (const record &entry : records) {
    std::snprintf(
        row, row_capacity, "%s,%llu\n", entry.name.c_str(),
        static_cast<unsigned long long>(entry.end_ns - entry.start_ns));
    if (file)
      std::fputs(row, file);
  }
  if (file)
    std::fclose(file);
  std::printf("trace-tool: wrote %zu records\n", records.size());
  std::fflush(stdout);
}

void join_writer() {
  const std::lock_guard<std::mutex> held(current().writer_lock);
  if (current().writer.joinable())
    current().writer.join();
}

int tool_initialize(rocprofiler_client_callback_t, void *) {
  current().records.reserve(1024);
  return 0;
}

int tool_attach(rocprofiler_client_callback_t, rocprofiler_context_id_t *,
                uint64_t, void *) {
  join_writer();
  add_record({"<attach>", 0, 0});
  return 0;
}

void tool_detach(void *) {
  flush_buffer();
  add_record({"<detach>", 0, 0});
  const char *delay = std::getenv("TRACE_ASYNC_MS");
  if (!delay)
    return generate_output(take_records());
  const std::lock_guard<std::mutex> held(current().writer_lock);
  current().writer =
      std::thread([records = take_records(), milliseconds = std::atoi(delay)] {
        std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds));
        generate_output(records);
      });
}

void tool_finalize(void *) {
  flush_buffer();
  join_writer();
  if (const auto records = take_records(); !records.empty())
    generate_output(records);
}

} // namespace rocprofiler::tool

namespace tool = rocprofiler::tool;

void standin_on_buffer(const standin_record *records, size_t count) {
  for (size_t i = 0; i < count; i++)
    tool::add_record(
        {records[i].kernel, records[i].start_ns, records[i].end_ns});
}

rocprofiler_tool_configure_result_t *
rocprofiler_configure(uint32_t, const char *, uint32_t,
                      rocprofiler_client_id_t *client) {
  static rocprofiler_tool_configure_result_t result{
      sizeof result, tool::tool_initialize, tool::tool_finalize, nullptr};
  client->name = "trace-tool";
  return &result;
}

rocprofiler_tool_configure_attach_result_t *
rocprofiler_configure_attach(uint32_t, const char *, uint32_t,
                             rocprofiler_client_id_t *) {
  static rocprofiler_tool_configure_attach_result_t result{
      sizeof result, tool::tool_attach, tool::tool_detach, nullptr};
  return &result;
}
