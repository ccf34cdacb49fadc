/* Reads from a module's unwind tables how to step from a frame to its caller's.
 * Every x86-64 compiler writes those tables, with or without frame pointers. */
#pragma once

#include <stdint.h>

/* A frame's top is the value that rsp has once its function has returned. The
 * return address lies just below it. */
struct frame_rule {
  enum {
    /* The stack ends here, or the tables do not say how it goes on. */
    NO_CALLER,
    TOP_ABOVE_RSP,
    TOP_ABOVE_RBP,
    /* gcc saves the top near rbp in some functions that realign the stack. */
    TOP_SAVED_NEAR_RBP,
  } top;
  enum { RBP_UNCHANGED, RBP_SAVED_NEAR_TOP, RBP_SAVED_NEAR_RBP } rbp;
  int32_t top_offset;
  int32_t rbp_offset;
};

/* `index` is a module's .eh_frame_hdr, and `address` lies inside a call. */
struct frame_rule frame_rule_at(const unsigned char *index, uintptr_t address);
