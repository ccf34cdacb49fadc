// A mock whose leaking functions are declared as those of rocprofv3 and the SDK
// are, so that the compilers give them the same names.
//
// usage: mock_rocprofv3 window|pool|many-pools|namesake
#include <cstddef>
#include <string>

void *volatile lost;

enum class domain_type { hsa };
enum class cleanup_mode { destroy };

namespace rocprofiler::tool {
template <class Record, domain_type> struct buffered_output {};

struct metadata {
  void get_string_entries() const { lost = new char[10]; }
};

void write_rocpd(const metadata &) { lost = new char[20]; }
} // namespace rocprofiler::tool

template <class Record, domain_type Domain>
void generate_output(rocprofiler::tool::buffered_output<Record, Domain> &) {
  lost = new char[30];
}

void generate_output(cleanup_mode) { lost = new char[40]; }

// This one stands for another program's function of the same name.
template <class Row> void generate_output(Row *) { lost = new char[50]; }

namespace PTL {
struct ThreadPool {
  void initialize_threadpool(std::size_t) { lost = new char[104]; }
};
} // namespace PTL

int main(int, char **argv) {
  const std::string mode = argv[1];
  if (mode == "window") {
    rocprofiler::tool::metadata metadata;
    rocprofiler::tool::buffered_output<int, domain_type::hsa> output;
    metadata.get_string_entries();
    write_rocpd(metadata);
    generate_output(output);
    generate_output(cleanup_mode::destroy);
  } else if (mode == "namesake") {
    generate_output(argv);
  } else {
    const int pools = mode == "pool" ? 1 : 100;
    for (int pool = 0; pool < pools; pool++)
      PTL::ThreadPool().initialize_threadpool(1);
  }
  lost = nullptr;
}
