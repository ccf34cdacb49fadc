/* Injects calls by the real attacher's steps: see tracee.h. */
#define _GNU_SOURCE
#include "tracee.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "process.h"

/* A function may keep data in this many bytes below its stack pointer. */
enum { RED_ZONE = 128, STACK_ALIGNMENT = 16 };

/* Three bytes of machine code, of which the last is a breakpoint. */
enum code { SYSTEM_CALL = 0xcc050f, CALL_RAX = 0xccd0ff };
enum { CODE_MASK = 0xffffff };

/* `rax` is the function's address or the system call's number. */
struct injection {
  enum code code;
  uintptr_t rax, arguments[6];
};

static bool is_event(int status) { return status >> 16 == PTRACE_EVENT_STOP; }

static bool resume(pid_t thread, long signal_number) {
  return !ptrace(PTRACE_CONT, thread, NULL, signal_number);
}

static void pass_on(pid_t thread, int status) {
  resume(thread, is_event(status) ? 0 : WSTOPSIG(status));
}

void tracees_pass_signals_on(void) {
  int status;
  pid_t thread;
  while ((thread = waitpid(-1, &status, __WALL | WNOHANG)) > 0)
    if (WIFSTOPPED(status))
      pass_on(thread, status);
}

static bool await_breakpoint(pid_t thread) {
  int status;
  while (waitpid(thread, &status, __WALL) == thread && WIFSTOPPED(status)) {
    if (!is_event(status) && WSTOPSIG(status) == SIGTRAP)
      return true;
    pass_on(thread, status);
  }
  return false;
}

static bool interrupt(pid_t thread) {
  /* Any other stop uses the request up, so it is repeated after each. */
  int status;
  while (!ptrace(PTRACE_INTERRUPT, thread, NULL, NULL) &&
         waitpid(thread, &status, __WALL) == thread && WIFSTOPPED(status)) {
    if (is_event(status))
      return true;
    pass_on(thread, status);
  }
  return false;
}

bool tracee_seize(pid_t thread) {
  return !ptrace(PTRACE_SEIZE, thread, NULL, NULL);
}

bool tracee_release(pid_t thread) {
  return interrupt(thread) && !ptrace(PTRACE_DETACH, thread, NULL, NULL);
}

/* The frame pointer stays as it is, so an unwinder may go on from the injected
 * call into the code that was interrupted. */
static struct user_regs_struct prepare(struct user_regs_struct registers,
                                       const struct injection *injection,
                                       uintptr_t code_address) {
  registers.rip = code_address;
  registers.rsp = (registers.rsp - RED_ZONE) & -(uintptr_t)STACK_ALIGNMENT;
  /* This keeps the kernel from restarting an interrupted system call here. */
  registers.orig_rax = -1;
  registers.rax = injection->rax;
  registers.rdi = injection->arguments[0];
  registers.rsi = injection->arguments[1];
  registers.rdx = injection->arguments[2];
  registers.r10 = injection->arguments[3];
  registers.r8 = injection->arguments[4];
  registers.r9 = injection->arguments[5];
  return registers;
}

/* The code goes to the program's entry point, which is never run again. Only
 * the general registers are saved. */
static bool inject(pid_t thread, struct injection injection, long *result) {
  const uintptr_t entry = find_entry_point(thread);
  struct user_regs_struct saved;
  if (!entry || !interrupt(thread) ||
      ptrace(PTRACE_GETREGS, thread, NULL, &saved))
    return false;
  errno = 0;
  const long original = ptrace(PTRACE_PEEKTEXT, thread, entry, NULL);
  if (errno)
    return false;

  const long patched = (original & ~(long)CODE_MASK) | injection.code;
  struct user_regs_struct registers = prepare(saved, &injection, entry);
  if (ptrace(PTRACE_POKETEXT, thread, entry, patched) ||
      ptrace(PTRACE_SETREGS, thread, NULL, &registers) || !resume(thread, 0) ||
      !await_breakpoint(thread) ||
      ptrace(PTRACE_GETREGS, thread, NULL, &registers))
    return false;
  *result = (long)registers.rax;
  return !ptrace(PTRACE_POKETEXT, thread, entry, original) &&
         !ptrace(PTRACE_SETREGS, thread, NULL, &saved) && resume(thread, 0);
}

/* Writes whole words, so the last one may reach past `size`. */
static bool write_bytes(pid_t thread, uintptr_t address, const char *bytes,
                        size_t size) {
  if (!interrupt(thread))
    return false;
  for (size_t at = 0; at < size; at += sizeof(long)) {
    long word = 0;
    const size_t left = size - at;
    memcpy(&word, bytes + at, left < sizeof word ? left : sizeof word);
    if (ptrace(PTRACE_POKEDATA, thread, address + at, word))
      return false;
  }
  return resume(thread, 0);
}

uintptr_t tracee_map(pid_t thread, const void *bytes, size_t size) {
  const struct injection map = {
      SYSTEM_CALL,
      SYS_mmap,
      {0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0}};
  long address;
  if (!inject(thread, map, &address) || address < 0 ||
      !write_bytes(thread, address, bytes, size))
    return 0;
  return address;
}

bool tracee_unmap(pid_t thread, uintptr_t address, size_t size) {
  const struct injection unmap = {SYSTEM_CALL, SYS_munmap, {address, size}};
  long error;
  return inject(thread, unmap, &error) && !error;
}

bool tracee_call(pid_t thread, uintptr_t function, uintptr_t first_argument,
                 uintptr_t second_argument, int *result) {
  const struct injection call = {
      CALL_RAX, function, {first_argument, second_argument}};
  long rax;
  if (!inject(thread, call, &rax))
    return false;
  *result = (int)rax;
  return true;
}
