/* Writes once through a pointer. Two arguments make it overflow an int. */
#include <stdlib.h>
#include <string.h>

char copy[32];

__attribute__((noinline)) int touch(char *byte, int step) {
  *byte = 0;
  strcpy(copy, byte);
  return step + 2147483645;
}

/* A host calls this when the file is built as a library. */
void idle(void) {}

int main(int count, char **words) {
  (void)words;
  char *block = malloc(1);
  volatile int sum = touch(block, count);
  free(block);
  return sum == 0;
}
