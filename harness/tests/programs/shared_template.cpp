// A std::vector that a tool uses, and whose code lies in the mock of HIP. The
// loader brings that about whenever two modules have a copy of one template.
#include <vector>

struct Packet {
  char byte;
};

#ifdef IN_HIP
template class std::vector<Packet>;
#else
extern template class std::vector<Packet>;

extern "C" void tool_leaks_vector() {
  // The vector is never destroyed, and its pointers go with this frame.
  alignas(std::vector<Packet>) char space[sizeof(std::vector<Packet>)];
  auto *packets = new (space) std::vector<Packet>;
  packets->reserve(106);
  for (volatile char &byte : space) {
    byte = 0;
  }
}
#endif
