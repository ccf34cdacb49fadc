/* Touches a closed page, which its own handler then opens. */
#include <signal.h>
#include <stddef.h>
#include <sys/mman.h>

enum { PAGE_BYTES = 4096 };

static volatile int *lazy;

static void on_fault(int number) {
  (void)number;
  mprotect((void *)lazy, PAGE_BYTES, PROT_READ);
}

int main(void) {
#ifndef NO_HANDLER
  struct sigaction action = {.sa_handler = on_fault};
  sigaction(SIGSEGV, &action, NULL);
#endif
  lazy = mmap(NULL, PAGE_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return *lazy;
}
