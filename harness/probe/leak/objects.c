#include "leak/objects.h"

#include "leak/variables.h"

/* launch/options.rs gives `max_leaks` this value. */
enum { MARK = 1900070013 };

/* This is how the runtime's `struct Flags` begins, from gcc 5 on. */
struct first_flags {
  bool report_objects;
  int resolution;
  int max_leaks;
};

static volatile struct first_flags *flags;
static bool has_searched;

static bool find_flags(void *page) {
  int *words = page;
  for (size_t i = 2; i < VARIABLES_PAGE_BYTES / sizeof *words; i++) {
    if (words[i] == MARK && words[i - 1] == 0 && words[i - 2] == 1) {
      flags = (struct first_flags *)&words[i - 2];
      return true;
    }
  }
  return false;
}

void objects_are_wanted(bool are_wanted) {
  if (!has_searched) {
    has_searched = true;
    variables_search(find_flags);
  }
  if (flags) {
    flags->report_objects = are_wanted;
  }
}
