/* Gives ASan nothing to check. */
#include <stdlib.h>
#include <time.h>

void *volatile block;

/* Its variable gets redzones, but no access to it needs a check. */
static int has_time(void) {
  time_t now;
  return time(&now) != -1;
}

int main(void) {
  block = malloc(1);
  free(block);
  return !has_time();
}
