#include <stdlib.h>

static void *volatile latest;

/* Many blocks, because a stale pointer on the stack can keep one reachable. */
__attribute__((noinline)) void doctor_planted_leak(void) {
  for (int i = 0; i < 16; i++)
    latest = malloc(64);
  latest = NULL;
}

int main(void) {
  doctor_planted_leak();
  return 0;
}
