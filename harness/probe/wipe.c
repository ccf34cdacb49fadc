/* Clears the places where stale pointers linger. */
#include "probe.h"

#include <pthread.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

enum { WIPE_BYTES = 64 * 1024 };

extern void *__libc_stack_end;

/* How much can be wiped below `frame`. On a signal stack or a coroutine's, that is unknown. */
static size_t room_below(uintptr_t frame) {
    uintptr_t main_stack = (uintptr_t)__libc_stack_end, self = (uintptr_t)pthread_self();
    if (frame < main_stack && main_stack - frame < 4 * WIPE_BYTES) return WIPE_BYTES;
    struct address_range stack = mapping_around(frame);
    bool is_thread_stack = current_tid() != current_pid() && frame < self && self < stack.end;
    bool is_main_stack = frame < main_stack && main_stack < stack.end;
    return (is_thread_stack || is_main_stack) && frame - stack.start > 2 * WIPE_BYTES ? WIPE_BYTES : 0;
}

/* Dead frames hold stale pointers, which would make leaked blocks look reachable. */
WIPED_ENTRY(wipe_stack, wipe_deep);
__asm__(".hidden wipe_stack");
ENTRY_BODY void wipe_deep(void) {
    int saved_errno = errno;
    size_t words = room_below((uintptr_t)__builtin_frame_address(0)) / sizeof(uintptr_t);
    volatile uintptr_t *area = __builtin_alloca(words * sizeof *area + 1);
    for (size_t i = 0; i < words; i++) area[i] = 0;
    errno = saved_errno;
}

/* The check scans them, and memcpy leaves its last bytes there. No caller expects them to survive a call. */
NOINLINE void wipe_vector_registers(void) {
#ifdef __x86_64__
    enum { SSE_AVX_AND_AVX512 = 0xe6, MXCSR_WORD = 6 };
    static _Alignas(64) uint32_t initial_state[1024];
    unsigned eax, ebx, ecx, edx;
    if (!__get_cpuid(1, &eax, &ebx, &ecx, &edx) || !(ecx & bit_OSXSAVE)) return;
    initial_state[MXCSR_WORD] = __builtin_ia32_stmxcsr();
    __asm__ volatile("xrstor %0" : : "m"(initial_state), "a"(SSE_AVX_AND_AVX512), "d"(0));
#endif
}
