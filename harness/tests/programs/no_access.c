/* Gives ASan nothing to check. */
#include <stdlib.h>

void *volatile block;

int main(void) {
  block = malloc(1);
  free(block);
  return 0;
}
