// A case for the real Catch2 2, whose main comes from its library.
#include <catch2/catch.hpp>

TEST_CASE("adds") { CHECK(1 + 1 == 2); }
