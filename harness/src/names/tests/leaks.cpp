// Leaks from the kinds of function that C++ has.
#include <functional>
#include <map>
#include <string>
#include <thread>
#include <vector>

void *volatile sink;

namespace {
struct Hidden {
  __attribute__((noinline)) Hidden() { sink = new int[3]; }
  __attribute__((noinline)) void operator()(std::nullptr_t) const {
    sink = new long;
  }
};
} // namespace

namespace tool {
template <typename T, int Count> __attribute__((noinline)) T *make() {
  return new T(Count);
}

struct Table {
  template <typename T> __attribute__((noinline)) bool operator<(const T &) {
    sink = new T;
    return true;
  }
};

inline void with_lambdas() {
  std::function<void(int)> first = [](int size) { sink = new char[size]; };
  auto second = [](auto value)
                    __attribute__((noinline)) { sink = new auto(value); };
  first(5);
  second(1.0);
}

__attribute__((noinline)) std::string label() {
  auto *names = new std::map<int, std::string>;
  (*names)[1].append(100, 'x');
  sink = names;
  return {};
}
} // namespace tool

static void work() {
  Hidden()(nullptr);
  sink = tool::make<std::vector<std::vector<int>>, 2>();
  (void)(tool::Table() < 1);
  tool::with_lambdas();
  tool::label();
  sink = nullptr;
}

int main() {
  std::thread([] { work(); }).join();
}
