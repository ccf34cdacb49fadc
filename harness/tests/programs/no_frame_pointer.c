/* A vendor library built with -fomit-frame-pointer, in the two ways in which
 * that spoils a stack. */
#include <stdlib.h>

static void *volatile sink;

/* Uses the frame pointer's register for something else: the stack ends here. */
void vendor_cuts_stack(void) {
  __asm__ volatile("xor %%ebp, %%ebp" ::: "rbp");
  sink = malloc(55);
  sink = NULL;
}

/* Leaves that register alone: the stack goes on, without this function's
 * caller. */
void vendor_skips_caller(void) {
  sink = malloc(33);
  sink = NULL;
}
