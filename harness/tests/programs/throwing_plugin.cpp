// A C++ library for a C host. It catches what it throws.
#include <exception>
#include <stdexcept>

extern "C" void throw_and_catch() {
  std::exception_ptr caught;
  try {
    throw std::runtime_error("expected");
  } catch (const std::runtime_error &) {
    caught = std::current_exception();
  }
  try {
    std::rethrow_exception(caught);
  } catch (const std::runtime_error &) {
  }
}
