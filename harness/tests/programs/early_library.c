/* A library whose constructor prints, and overflows if the program's second
 * argument asks for that. */
#include <limits.h>
#include <string.h>
#include <unistd.h>

volatile int early_sum = INT_MAX;

__attribute__((constructor)) static void construct(int argc, char **argv) {
  early_sum += argc > 2 && strcmp(argv[2], "overflow-early") == 0;
  const char line[] = "constructed\n";
  if (write(STDOUT_FILENO, line, sizeof line - 1) < 0) {
    _exit(1);
  }
}
