// Leaks from functions whose names gcc and clang spell differently.
#include <vector>

void *volatile sink;

namespace tool {
namespace {
void hidden(int size) { sink = new char[size]; }
} // namespace

template <class T> T *make(unsigned count) { return new T[count]; }

struct Buffer {
  Buffer() { sink = new std::vector<int>(5); }
  void operator()(long size) const { sink = new char[size]; }
};
} // namespace tool

int main() {
  tool::hidden(11);
  sink = tool::make<double>(3);
  tool::Buffer buffer;
  buffer(13);
  auto lambda = [] { sink = new int(1); };
  lambda();
  sink = nullptr;
}
