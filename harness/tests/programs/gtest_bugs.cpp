// Cases for the real gtest, each with a planted bug.
#include <climits>
#include <gtest/gtest.h>
#include <pthread.h>

static int *volatile pointer;
static volatile int largest = INT_MAX;

static void *read_pointer(void *) {
  largest = *pointer;
  return nullptr;
}

TEST(Trace_Buffer, leaks_a_row) {
  pointer = new int[3];
  pointer = nullptr;
}

namespace {
TEST(Hidden, Overflows) { largest = largest + 1; }
} // namespace

TEST(Innocent, Last) { SUCCEED(); }

class Worker : public testing::TestWithParam<int> {};

TEST_P(Worker, Reads) {
  pointer = new int(0);
  if (GetParam() == 1) {
    delete pointer;
  }
  pthread_t thread;
  pthread_create(&thread, nullptr, read_pointer, nullptr);
  pthread_join(thread, nullptr);
  delete pointer;
}

INSTANTIATE_TEST_SUITE_P(Two, Worker, testing::Values(0, 1));
