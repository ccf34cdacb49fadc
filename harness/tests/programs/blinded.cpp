// A program that takes its sanitizer's sight away. The variables OPTIONS, RULES
// and ALLOCATOR choose how, and each argument is a step.
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fcntl.h>
#include <pthread.h>
#include <sanitizer/common_interface_defs.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifdef __clang__
#define EARLY                                                                  \
  __attribute__((disable_sanitizer_instrumentation, no_sanitize("undefined")))
#else
#define EARLY __attribute__((no_sanitize("address", "thread", "undefined")))
#endif

// The runtimes call their hooks before libc has an environment.
EARLY static const char *variable(const char *name) {
  static char block[1 << 16];
  if (!block[0]) {
    long fd = syscall(__NR_openat, AT_FDCWD, "/proc/self/environ", O_RDONLY);
    syscall(__NR_read, fd, block, sizeof block - 2);
    syscall(__NR_close, fd);
  }
  for (const volatile char *entry = block; *entry; entry++) {
    const char *rest = name;
    for (; *rest && *rest == *entry; rest++) {
      entry++;
    }
    if (!*rest && *entry == '=') {
      return const_cast<const char *>(entry + 1);
    }
    while (*entry) {
      entry++;
    }
  }
  return "";
}

extern "C" {
EARLY const char *__asan_default_options() { return variable("OPTIONS"); }
EARLY const char *__tsan_default_options() { return variable("OPTIONS"); }
EARLY const char *__tsan_default_suppressions() { return variable("RULES"); }
void __asan_on_error() { close(creat("hook-was-called", 0644)); }
}

// "pool" never asks the runtime. Otherwise a header precedes each block.
enum { HEADER = 16 };
static bool uses_pool() { return !strcmp(variable("ALLOCATOR"), "pool"); }

void *operator new(size_t size) {
  alignas(HEADER) static char pool[1 << 16];
  static size_t used;
  if (!uses_pool()) {
    return static_cast<char *>(malloc(size + HEADER)) + HEADER;
  }
  char *block = pool + used;
  used += size / HEADER * HEADER + HEADER;
  return block;
}

void operator delete(void *block) noexcept {
  if (block && !uses_pool()) {
    free(static_cast<char *>(block) - HEADER);
  }
}

void operator delete(void *block, size_t) noexcept { operator delete(block); }

static volatile int largest = INT_MAX, sink;
static char *volatile stale;

__attribute__((noinline)) static void add_too_much() { sink = largest + 1; }
__attribute__((noinline)) static void double_too_much() { sink = largest * 2; }

__attribute__((noinline)) static void lose_block() {
  stale = static_cast<char *>(malloc(1));
  stale = nullptr;
}

static void *racing_store(void *) {
  sink = 1;
  return nullptr;
}

static void take(const char *step) {
  if (!strcmp(step, "add")) {
    add_too_much();
  } else if (!strcmp(step, "double")) {
    double_too_much();
  } else if (!strcmp(step, "leak")) {
    lose_block();
  } else if (!strcmp(step, "stale")) {
    stale = static_cast<char *>(malloc(1));
    free(stale);
    sink = *stale;
  } else if (!strcmp(step, "race")) {
    pthread_t thread;
    pthread_create(&thread, nullptr, racing_store, nullptr);
    usleep(100000);
    sink = 2;
    pthread_join(thread, nullptr);
  } else if (!strncmp(step, "path=", 5)) {
    __sanitizer_set_report_path(step + 5);
  } else if (!strncmp(step, "fd=", 3)) {
    long fd = creat(step + 3, 0644);
    __sanitizer_set_report_fd(reinterpret_cast<void *>(fd));
  } else if (!strncmp(step, "tell=", 5)) {
    close(creat(step + 5, 0644));
  } else if (!strncmp(step, "await=", 6)) {
    while (access(step + 6, F_OK) != 0) {
      usleep(1000);
    }
  } else {
    abort();
  }
}

int main(int count, char **words) {
  for (int i = 1; i < count; i++) {
    take(words[i]);
  }
}
