// Holds the shim's table against ROCm's headers. It compiles only if each line
// fits its function's declaration. The test defines DECLARED_name as 1 for each
// function that these headers have, and as 0 for the others.
#define __HIP_PLATFORM_AMD__
#if __has_include(<amd_comgr/amd_comgr.h>)
#include <amd_comgr/amd_comgr.h>
#else
#include <amd_comgr.h>
#endif
#include <hip/hiprtc.h>
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <stdbool.h>
#include <stdlib.h>

// For C++, HIP overloads its functions, and such a name has no single type.
#pragma push_macro("__cplusplus")
#undef __cplusplus
#include <hip/hip_runtime_api.h>
#pragma pop_macro("__cplusplus")

#ifdef CHECKS_TABLE
#include <tuple>
#include <type_traits>

template <class Result, class... Parameters> struct Signature {
  template <int n>
  using Parameter = std::tuple_element_t<n, std::tuple<Parameters...>>;

  static constexpr size_t in_registers = (0 + ... + (sizeof(Parameters) <= 8));
  static constexpr size_t struct_bytes =
      (0 + ... + (sizeof(Parameters) > 8 ? sizeof(Parameters) : 0));
  static constexpr size_t stack_bytes =
      struct_bytes + (in_registers > 6 ? 8 * (in_registers - 6) : 0);

  // What the wrappers pass on.
  static constexpr bool can_be_wrapped =
      sizeof(Result) == sizeof(int) && stack_bytes <= 64 &&
      (true && ... && !std::is_floating_point_v<Parameters>) &&
      (true && ... && (sizeof(Parameters) <= 8 || sizeof(Parameters) > 16));

  // The table counts words, which a struct by value would put out of step.
  template <size_t... before>
  static constexpr bool are_words(std::index_sequence<before...>) {
    return (true && ... && (sizeof(Parameter<before>) <= 8));
  }

  template <int n> static constexpr bool is_word() {
    return sizeof(Parameter<n>) == 8 &&
           are_words(std::make_index_sequence<n>());
  }

  template <int n> static constexpr size_t pointee_bytes() {
    using Pointee = std::remove_pointer_t<Parameter<n>>;
    static_assert(std::is_pointer_v<Parameter<n>> && is_word<n>());
    static_assert(!std::is_const_v<Pointee>);
    return sizeof(Pointee);
  }
};

template <class Result, class... Parameters>
Signature<Result, Parameters...> signature_of(Result (*)(Parameters...));

#define ARG(n) (S::is_word<n>())
#define OUT(n) (S::pointee_bytes<n>() == 8)
#define FIELD(n, i) (S::pointee_bytes<n>() > 8 * i)
#define STACK(i) (S::struct_bytes > 8 * i)
#define BYTES(...) all(__VA_ARGS__)
#define NO_SIZE true
#define NO_DEVICE true
#define CURRENT_DEVICE true
#define DEVICE_OF(type, n) ARG(n)
#define DEVICE_IN_PROPERTIES(n) (offsetof(hipMemPoolProps, location.id) == 12)

template <class... Checks> constexpr bool all(Checks... checks) {
  return (true && ... && checks);
}

#define CHECK_0(name, ...)
#define CHECK_1(name, ...)                                                     \
  namespace check_##name {                                                     \
    using S = decltype(signature_of(name));                                    \
    static_assert(all(S::can_be_wrapped, __VA_ARGS__), #name);                 \
  }
#define PASTE(left, right) left##right
#define CHECK_IF(is_declared) PASTE(CHECK_, is_declared)
#define CHECK(name, ...) CHECK_IF(DECLARED_##name)(name, __VA_ARGS__)

#define ACQUIRES(name, type, ...) CHECK(name, __VA_ARGS__)
#define RETAINS(name, type, ...) CHECK(name, __VA_ARGS__)
#define RELEASES(name, type, ...) CHECK(name, __VA_ARGS__)
#define SPECIAL(name, action) CHECK(name, true)
#include "../../shim/table.def"
#endif
