// Cases for the real Catch2 2, the first with a planted leak.
#include <catch2/catch.hpp>

static int *volatile pointer;

TEST_CASE("forgets <a> row", "[buffer]") {
  pointer = new int[3];
  pointer = nullptr;
}

TEST_CASE("is innocent") { SUCCEED(); }
