// Leaks from each kind of function that gcc and clang name differently.
//
// usage: spellings [more|below]
// `more` makes tool_init leak far more, and `below` adds a leak in its callee.
#include <string>
#include <vector>

void *volatile lost;

void read_settings();

static void at_file_scope(int size) { lost = new char[size]; }

extern "C" void with_c_linkage() { lost = new char[12]; }

namespace tool {

static void tool_init(const std::string &mode) {
  lost = new char[mode == "more" ? 100000 : 99];
  if (mode == "below")
    read_settings();
}

namespace {
struct Hidden {
  void fill() { lost = new char[13]; }
};
} // namespace

void exported(const std::vector<std::vector<int>> *) { lost = new char[14]; }

template <class T> T *make() { return new T; }

template <class T> static T *make_here() { return new T[2]; }

template <class T> struct Pool {
  Pool() { lost = new char[15]; }
  void grow() const { lost = new char[16]; }
  void operator()(long size) const { lost = new char[size]; }
};

} // namespace tool

int main(int argc, char **argv) {
  using Table = std::vector<std::vector<int>>;
  tool::tool_init(argc > 1 ? argv[1] : "");
  at_file_scope(11);
  with_c_linkage();
  tool::Hidden().fill();
  tool::exported(nullptr);
  lost = tool::make<Table>();
  lost = tool::make_here<double>();
  const tool::Pool<Table> pool;
  pool.grow();
  pool(17);
  [] { lost = new char[18]; }();
  lost = nullptr;
}

// The lambda's rule names this file, so the callee has to lie in another.
#line 1 "settings.cpp"
void read_settings() { lost = new char[3]; }
