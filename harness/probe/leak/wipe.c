#include "leak/wipe.h"

#include "base/compiler.h"
#include "base/files.h"
#include "base/process.h"
#include "base/procfs.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <ucontext.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

enum { WIPE_BYTES = 64 * 1024 };

/* This is the top of the main thread's stack. */
extern void *__libc_stack_end;

/* This model needs no call into the loader, which might allocate. */
#define PER_THREAD __thread __attribute__((tls_model("initial-exec")))

static PER_THREAD bool has_switched_stacks;
static PER_THREAD size_t thread_stack_bytes;

void wipe_note_switch(void) { has_switched_stacks = true; }

void wipe_note_main_returned(void) { has_switched_stacks = false; }

void wipe_note_stack_size(size_t bytes) { thread_stack_bytes = bytes; }

/* Arguments and variables take up to a quarter of the limit. */
static bool main_stack_may_grow(void) {
  struct rlimit64 limit;
  return syscall(SYS_prlimit64, 0, RLIMIT_STACK, NULL, &limit) == 0 &&
         limit.rlim_cur >= 16 * WIPE_BYTES;
}

/* Returns how much can be wiped below `frame`, which is WIPE_BYTES or 0. */
static size_t wipeable_bytes_below(uintptr_t frame) {
  if (has_switched_stacks) {
    return 0;
  }
  bool is_main = on_main_thread() && !thread_stack_bytes;
  uintptr_t top =
      is_main ? (uintptr_t)__libc_stack_end : (uintptr_t)pthread_self();
  if (frame >= top) {
    return 0;
  }
  /* Usually it is a shallow frame of the main thread, which is cheap to see. */
  if (is_main && top - frame < 4 * WIPE_BYTES && main_stack_may_grow()) {
    return WIPE_BYTES;
  }
  if (thread_stack_bytes && top - frame + 2 * WIPE_BYTES > thread_stack_bytes) {
    return 0;
  }
  struct address_range stack = mapping_around(frame);
  return top < stack.end && frame - stack.start > 2 * WIPE_BYTES ? WIPE_BYTES
                                                                 : 0;
}

static bool is_on_signal_stack(void) {
  stack_t stack;
  return syscall(SYS_sigaltstack, NULL, &stack) == 0 &&
         (stack.ss_flags & SS_ONSTACK);
}

/* A signal stack may be an array in a live frame too. */
IN_CALLERS_FRAME size_t wipeable_bytes_here(void) {
  if (is_on_signal_stack()) {
    return 0;
  }
  return wipeable_bytes_below((uintptr_t)__builtin_frame_address(0));
}

bool has_stack_space(void) { return wipeable_bytes_here() > 0; }

/* The stub clears the place of this frame, and the loop all that is below. */
HIDDEN_WIPED_ENTRY(wipe_stack, wipe_below_own_frame);
ENTRY_BODY void wipe_below_own_frame(void) {
  int saved_errno = errno;
  size_t words = wipeable_bytes_here() / sizeof(uintptr_t);
  volatile uintptr_t *area = __builtin_alloca(words * sizeof *area + 1);
  for (size_t i = 0; i < words; i++) {
    area[i] = 0;
  }
  errno = saved_errno;
}

#ifdef __x86_64__

/* A function may use this much below its stack pointer without moving it. */
enum { RED_ZONE_BYTES = 128 };

NOINLINE void wipe_vector_registers(void) {
  enum { SSE_AVX_AND_AVX512 = 0xe6, MXCSR_WORD = 6 };
  /* Restoring from an area of zeros resets the registers. Only the control word
   * is taken from it as it stands, so that must keep its present value. */
  static _Alignas(64) uint32_t initial_state[1024];
  unsigned eax, ebx, ecx, edx;
  if (!__get_cpuid(1, &eax, &ebx, &ecx, &edx) || !(ecx & bit_OSXSAVE)) {
    return;
  }
  initial_state[MXCSR_WORD] = __builtin_ia32_stmxcsr();
  __asm__ volatile("xrstor %0"
                   :
                   : "m"(initial_state), "a"(SSE_AVX_AND_AVX512), "d"(0));
}

static uintptr_t round_down(uintptr_t address, uintptr_t alignment) {
  return address & ~(alignment - 1);
}

/* The kernel's record of the interrupted code is the topmost context on the
 * signal stack that describes this stack. Returns null if there is none. */
IN_CALLERS_FRAME const ucontext_t *
find_interrupted_context(const stack_t *signal_stack) {
  enum { CONTEXT_ALIGNMENT = 16 };
  uintptr_t top = (uintptr_t)signal_stack->ss_sp + signal_stack->ss_size;
  uintptr_t highest =
      round_down(top - offsetof(ucontext_t, uc_sigmask), CONTEXT_ALIGNMENT);
  uintptr_t own_frame = (uintptr_t)__builtin_frame_address(0);
  for (uintptr_t address = highest; address > own_frame;
       address -= CONTEXT_ALIGNMENT) {
    const ucontext_t *context = (const ucontext_t *)address;
    if (context->uc_stack.ss_sp == signal_stack->ss_sp &&
        context->uc_stack.ss_size == signal_stack->ss_size) {
      return context;
    }
  }
  return NULL;
}

void wipe_below_interrupted_code(void) {
  stack_t signal_stack;
  if (syscall(SYS_sigaltstack, NULL, &signal_stack) != 0 ||
      !(signal_stack.ss_flags & SS_ONSTACK)) {
    return;
  }
  const ucontext_t *context = find_interrupted_context(&signal_stack);
  if (!context) {
    return;
  }
  uintptr_t stack_pointer = (uintptr_t)context->uc_mcontext.gregs[REG_RSP];
  uintptr_t live =
      round_down(stack_pointer - RED_ZONE_BYTES, sizeof(uintptr_t));
  uintptr_t dead = live - wipeable_bytes_below(live);
  for (volatile uintptr_t *word = (uintptr_t *)dead; (uintptr_t)word < live;
       word++) {
    *word = 0;
  }
}

enum { SIGNAL_FRAME_MAX = 32 * 1024 };

struct hidden_frame {
  volatile char *start;
  size_t length;
  char bytes[SIGNAL_FRAME_MAX];
};

struct hidden_frame *hide_signal_frame(void *context) {
  mcontext_t *registers = &((ucontext_t *)context)->uc_mcontext;
  char *start = (char *)&registers->fpregs;
  char *end = (char *)registers->gregs[REG_RSP] - RED_ZONE_BYTES;
  size_t length = (size_t)(end - start);
  if (length > SIGNAL_FRAME_MAX || is_on_signal_stack()) {
    return NULL;
  }
  struct hidden_frame *hidden = map_memory(sizeof *hidden);
  if (!hidden) {
    return NULL;
  }
  hidden->start = start;
  hidden->length = length;
  for (size_t i = 0; i < length; i++) {
    hidden->bytes[i] = hidden->start[i];
    hidden->start[i] = 0;
  }
  return hidden;
}

void restore_signal_frame(const struct hidden_frame *hidden) {
  if (!hidden) {
    return;
  }
  for (size_t i = 0; i < hidden->length; i++) {
    hidden->start[i] = hidden->bytes[i];
  }
}

#else

/* On other processors, only the stack is wiped. */

void wipe_vector_registers(void) {}

void wipe_below_interrupted_code(void) {}

struct hidden_frame *hide_signal_frame(void *context) {
  (void)context;
  return NULL;
}

void restore_signal_frame(const struct hidden_frame *hidden) { (void)hidden; }

#endif
