// Leaks from two functions through the standard library, whose frames must not
// decide what a finding is. With any argument, it leaks nothing.
#include <memory>
#include <vector>

namespace tool {
std::vector<int> *volatile sink;

__attribute__((noinline)) void keep_samples() {
  sink = new std::vector<int>(25);
  sink = nullptr;
}

__attribute__((noinline)) void keep_counters() {
  sink = new std::vector<int>(50);
  sink = nullptr;
}
} // namespace tool

int main(int argc, char **) {
  if (argc > 1) {
    return std::make_unique<int>(0) == nullptr;
  }
  tool::keep_samples();
  tool::keep_counters();
}
