#include "leak/flags.h"

#include "base/compiler.h"
#include "leak/variables.h"

/* launch/options.rs gives `max_leaks` this value. */
enum { MARK = 1900070013 };

/* This is how the runtime's `struct Flags` begins, from gcc 7 on. */
struct first_flags {
  bool report_objects;
  int resolution;
  int max_leaks;
  /* These are use_globals, use_stacks, use_registers, use_tls, use_root_regions
   * and use_ld_allocations. */
  bool roots[6];
  /* Their number varies. All are off up to log_pointers, and then follows
   * log_threads, which launch/options.rs turns on. */
  bool later[8];
};

static volatile struct first_flags *flags;
static volatile bool *log_pointers;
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

static bool has_flags(void) {
  if (!has_searched) {
    has_searched = true;
    variables_search(find_flags);
  }
  return flags != NULL;
}

void flags_want_objects(bool are_wanted) {
  if (has_flags()) {
    flags->report_objects = are_wanted;
  }
}

bool flags_turn_roots_off(void) {
  if (!has_flags()) {
    return false;
  }
  for (size_t i = 0; i < COUNT(flags->roots); i++) {
    flags->roots[i] = false;
  }
  for (size_t i = 1; i < COUNT(flags->later); i++) {
    if (flags->later[i]) {
      log_pointers = &flags->later[i - 1];
      return true;
    }
  }
  return false;
}

void flags_want_scanned_blocks(bool are_wanted) {
  *log_pointers = are_wanted;
  flags->max_leaks = are_wanted ? 1 : MARK;
}
