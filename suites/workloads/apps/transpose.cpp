// Transposes a matrix on the stand-in runtime, and checks the result.
//
// usage: transpose ITERATIONS [TOOL]
// With TOOL, the program attaches that tool around its iterations and then
// detaches it. That needs ROCP_TOOL_ATTACH=1.
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "../standin/standin.h"

namespace {

constexpr size_t side = 64, cells = side * side;

struct matrices {
  std::vector<size_t> from = std::vector<size_t>(cells), to = from;
};

size_t mirrored(size_t cell) { return cell % side * side + cell / side; }

void fill(size_t cell, void *arguments) {
  static_cast<matrices *>(arguments)->from[cell] = cell;
}

void transpose(size_t cell, void *arguments) {
  auto *pair = static_cast<matrices *>(arguments);
  pair->to[mirrored(cell)] = pair->from[cell];
}

} // namespace

int main(int argc, char **argv) {
  const int iterations = argc > 1 ? std::atoi(argv[1]) : 1;
  const char *tool = argc > 2 ? argv[2] : nullptr;
  matrices pair;

  standin_init();
  standin_launch("fill", fill, cells, &pair);
  int errors = tool ? rocprofiler_register_attach(nullptr, tool) : 0;
  for (int i = 0; i < iterations; i++)
    standin_launch("transpose", transpose, cells, &pair);
  errors += tool ? rocprofiler_register_detach() : 0;

  for (size_t cell = 0; cell < cells; cell++)
    errors += pair.to[cell] != mirrored(cell);
  std::printf("transpose: %d errors\n", errors);
  return errors != 0;
}
