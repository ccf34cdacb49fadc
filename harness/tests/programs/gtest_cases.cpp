// Cases for the real gtest, which a test selects with --gtest_filter.
#include <cstdlib>
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

static int *volatile pointer;

class SkippingEnvironment : public testing::Environment {
  void SetUp() override {
    if (std::getenv("SKIP_ALL")) {
      GTEST_SKIP();
    }
  }
};

TEST(Plain, Passes) { SUCCEED(); }

TEST(Plain, Skips) { GTEST_SKIP(); }

TEST(Meant, Signals) {
  EXPECT_DEATH(std::abort(), "");
  EXPECT_DEATH(__builtin_trap(), "");
  EXPECT_DEATH(*pointer = 1, "");
}

TEST(Unmeant, Overrun) {
  pointer = new int[1];
  EXPECT_DEATH(pointer[1] = 1, "");
  delete[] pointer;
}

TEST(Unmeant, WorkerCrashes) {
  if (fork() == 0) {
    _exit(*pointer);
  }
  wait(nullptr);
}

int main(int count, char **words) {
  testing::InitGoogleTest(&count, words);
  testing::AddGlobalTestEnvironment(new SkippingEnvironment);
  return RUN_ALL_TESTS();
}
