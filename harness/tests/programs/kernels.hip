// Device code that needs no header. NAME is the name of its kernel, and EXEMPT
// adds one that is left out of ASan's checks.
#ifdef NAME
namespace app {
template <typename T> __attribute__((global)) void NAME(T *to, int at) {
  to[at] = 1;
}
template __attribute__((global)) void NAME<int>(int *, int);
} // namespace app
#endif

#ifdef EXEMPT
extern "C" __attribute__((global, no_sanitize("address"))) void
exempt(int *to) {
  *to = 1;
}
#endif
