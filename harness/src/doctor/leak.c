/* `harness doctor` builds this, to see a leak found and then excused. */

#include <stdlib.h>

/* It is volatile, so that the compiler cannot remove the allocations. */
static void *volatile latest;

/* It leaks many blocks, because a stale pointer on the stack can keep one
 * reachable. */
__attribute__((noinline)) void doctor_planted_leak(void) {
  for (int i = 0; i < 16; i++)
    latest = malloc(64);
  latest = NULL;
}

int main(void) {
  doctor_planted_leak();
  return 0;
}
