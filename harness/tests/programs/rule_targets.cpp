// Leaks of distinct sizes, and overflows, from functions whose names bring out
// the matcher's quirks.
#include <climits>
#include <cstdlib>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))

void *volatile sink;
volatile int largest = INT_MAX;
volatile int result;

// A pattern that ends in `foo$` misses this name, since none backtracks.
extern "C" NOINLINE void foo_bar_foo() {
  sink = malloc(11);
  sink = nullptr;
  result = largest + 1;
}

namespace vendor {
// gcc names a static function without its namespace or parameters.
static NOINLINE void file_local(int) {
  sink = calloc(1, 12);
  sink = nullptr;
  result = largest + 2;
}

// The name of a template starts with its return type.
template <class T> NOINLINE void templated(T *) {
  sink = new char[13];
  sink = nullptr;
  result = largest + 3;
}

inline __attribute__((always_inline)) void inlined() {
  sink = malloc(14);
  sink = nullptr;
  result = largest + 4;
}

NOINLINE void outer(const char *name) {
  inlined();
  file_local(*name);
  result = 0;
}
} // namespace vendor

NOINLINE void *make_payload() {
  void *payload = malloc(15);
  sink = nullptr;
  return payload;
}

// The payload is an indirect leak, which goes wherever its holder goes.
NOINLINE void hold_payload() {
  auto *holder = static_cast<void *volatile *>(malloc(16));
  *holder = make_payload();
}

// It is libc that calls the allocator here.
NOINLINE void through_libc() {
  sink = getcwd(nullptr, 1017);
  sink = nullptr;
}

// Overwrites stale pointers, which would make a leaked block look reachable.
NOINLINE void wipe_stack() {
  volatile char area[16384];
  for (auto &byte : area) {
    byte = 0;
  }
}

int main(int argc, char **argv) {
  foo_bar_foo();
  vendor::templated(&argc);
  vendor::outer(argv[0]);
  hold_payload();
  through_libc();
  wipe_stack();
}
