/* Clears the places where stale pointers linger. */
#include "probe.h"

#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

enum { WIPE_BYTES = 64 * 1024, RED_ZONE_BYTES = 128 };

extern void *__libc_stack_end;

/* How much can be wiped below `frame`. On a signal stack or a coroutine's, that
 * is unknown. */
static size_t room_below(uintptr_t frame) {
  uintptr_t main_stack = (uintptr_t)__libc_stack_end,
            self = (uintptr_t)pthread_self();
  if (frame < main_stack && main_stack - frame < 4 * WIPE_BYTES)
    return WIPE_BYTES;
  struct address_range stack = mapping_around(frame);
  bool is_thread_stack =
      current_tid() != current_pid() && frame < self && self < stack.end;
  bool is_main_stack = frame < main_stack && main_stack < stack.end;
  return (is_thread_stack || is_main_stack) &&
                 frame - stack.start > 2 * WIPE_BYTES
             ? WIPE_BYTES
             : 0;
}

bool stack_has_room(void) {
  return room_below((uintptr_t)__builtin_frame_address(0)) > 0;
}

/* Dead frames hold stale pointers, which would make leaked blocks look
 * reachable. */
WIPED_ENTRY(wipe_stack, wipe_deep);
__asm__(".hidden wipe_stack");
ENTRY_BODY void wipe_deep(void) {
  int saved_errno = errno;
  size_t words =
      room_below((uintptr_t)__builtin_frame_address(0)) / sizeof(uintptr_t);
  volatile uintptr_t *area = __builtin_alloca(words * sizeof *area + 1);
  for (size_t i = 0; i < words; i++)
    area[i] = 0;
  errno = saved_errno;
}

/* The check scans them, and memcpy leaves its last bytes there. No caller
 * expects them to survive a call. */
NOINLINE void wipe_vector_registers(void) {
#ifdef __x86_64__
  enum { SSE_AVX_AND_AVX512 = 0xe6, MXCSR_WORD = 6 };
  static _Alignas(64) uint32_t initial_state[1024];
  unsigned eax, ebx, ecx, edx;
  if (!__get_cpuid(1, &eax, &ebx, &ecx, &edx) || !(ecx & bit_OSXSAVE))
    return;
  initial_state[MXCSR_WORD] = __builtin_ia32_stmxcsr();
  __asm__ volatile("xrstor %0"
                   :
                   : "m"(initial_state), "a"(SSE_AVX_AND_AVX512), "d"(0));
#endif
}

#ifdef __x86_64__
/* While a thread is on its signal stack, the runtime scans all of its own
 * stack, dead or not. */
void wipe_below_interrupted_code(void) {
  stack_t signal_stack;
  if (syscall(SYS_sigaltstack, NULL, &signal_stack) ||
      !(signal_stack.ss_flags & SS_ONSTACK))
    return;
  /* The kernel's record of the interrupted code is the topmost one that
   * describes this stack. */
  uintptr_t top = ((uintptr_t)signal_stack.ss_sp + signal_stack.ss_size -
                   offsetof(ucontext_t, uc_sigmask)) &
                  ~(uintptr_t)15;
  for (uintptr_t at = top; at > (uintptr_t)__builtin_frame_address(0);
       at -= 16) {
    const ucontext_t *context = (const ucontext_t *)at;
    if (context->uc_stack.ss_sp != signal_stack.ss_sp ||
        context->uc_stack.ss_size != signal_stack.ss_size)
      continue;
    uintptr_t live =
        ((uintptr_t)context->uc_mcontext.gregs[REG_RSP] - RED_ZONE_BYTES) &
        ~(uintptr_t)7;
    volatile uintptr_t *word = (volatile uintptr_t *)(live - room_below(live));
    while ((uintptr_t)word < live)
      *word++ = 0;
    return;
  }
}

struct hidden_frame {
  volatile char *start;
  size_t length;
  char bytes[32 * 1024];
};

/* The kernel writes only parts of a signal frame, and the rest shows what lay
 * there before. This moves all but the general registers to where no check
 * looks. */
void *hide_signal_frame(void *context) {
  mcontext_t *registers = &((ucontext_t *)context)->uc_mcontext;
  char *start = (char *)&registers->fpregs;
  size_t length =
      (size_t)((char *)registers->gregs[REG_RSP] - RED_ZONE_BYTES - start);
  if (length > sizeof((struct hidden_frame *)0)->bytes)
    return NULL;
  long room =
      syscall(SYS_mmap, NULL, sizeof(struct hidden_frame),
              PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0L);
  if (room == -1)
    return NULL;
  struct hidden_frame *hidden = (struct hidden_frame *)room;
  hidden->start = start;
  hidden->length = length;
  for (size_t i = 0; i < length; i++)
    hidden->bytes[i] = hidden->start[i], hidden->start[i] = 0;
  return hidden;
}

void restore_signal_frame(void *frame) {
  struct hidden_frame *hidden = frame;
  for (size_t i = 0; hidden && i < hidden->length; i++)
    hidden->start[i] = hidden->bytes[i];
}
#else
void wipe_below_interrupted_code(void) {}
void *hide_signal_frame(void *context) { return (void)context, NULL; }
void restore_signal_frame(void *hidden) { (void)hidden; }
#endif
