/* A library that overflows an integer as it is loaded. */
#include <limits.h>

static volatile int largest = INT_MAX;

__attribute__((constructor)) static void overflow(void) { largest += 1; }
