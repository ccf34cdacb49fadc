/* Clears the places where stale pointers linger. The leak check scans stacks
 * and registers word by word, so a pointer that a finished function left behind
 * would make a leaked block look reachable. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Defines the exported function `name` as a stub that clears the 768 bytes of
 * stack below its caller, and then jumps to `body`. C cannot do that, because
 * the padding in a function's own frame keeps whatever was there. So the frames
 * from `body` down to the next wipe_stack must stay small. */
#ifdef __x86_64__
#define WIPED_ENTRY(name, body)                                                \
  __asm__(".pushsection .text\n"                                               \
          ".globl " #name "\n"                                                 \
          ".type " #name ", @function\n" #name ":\n"                           \
          "  .cfi_startproc\n"                                                 \
          "  endbr64\n"                                                        \
          "  lea -768(%rsp), %r11\n"                                           \
          "1:\n"                                                               \
          "  movq $0, (%r11)\n"                                                \
          "  add $8, %r11\n"                                                   \
          "  cmp %rsp, %r11\n"                                                 \
          "  jb 1b\n"                                                          \
          "  jmp " #body "\n"                                                  \
          "  .cfi_endproc\n"                                                   \
          ".size " #name ", . - " #name "\n"                                   \
          ".popsection")
#else
#define WIPED_ENTRY(name, body)                                                \
  __asm__(".globl " #name "; .set " #name ", " #body)
#endif

/* This is WIPED_ENTRY for a function that the library does not export. */
#define HIDDEN_WIPED_ENTRY(name, body)                                         \
  WIPED_ENTRY(name, body);                                                     \
  __asm__(".hidden " #name)

/* Marks the `body` of a wiped entry, which only assembly refers to. */
#define ENTRY_BODY __attribute__((used)) static

/* A coroutine's stack may be an array in a live frame, with more live frames
 * below it. So once a thread has switched stacks, nothing tells where its dead
 * frames are, until main returns. */
void wipe_note_switch(void);
void wipe_note_main_returned(void);

/* A new thread calls this, since its stack may be part of a larger mapping. A
 * size of 0 stands for libc's default, which has a guard page. */
void wipe_note_stack_size(size_t bytes);

/* Whether the caller is on a thread's own stack, with enough space below it for
 * wipe_stack. On a signal stack or a coroutine's, the space is unknown. */
bool has_stack_space(void);

/* Clears the dead frames below the caller, if there is stack space. */
void wipe_stack(void);

/* On a signal stack, this clears the dead frames below the code that the signal
 * interrupted. The runtime then scans all of that stack, dead or not. */
void wipe_below_interrupted_code(void);

/* The check scans the vector registers, and memcpy leaves its last bytes there.
 * No caller expects them to survive a call. */
void wipe_vector_registers(void);

/* The kernel writes only parts of a signal frame, and the rest shows what lay
 * there before. This moves all but the general registers to where no check
 * looks. `context` is the handler's third argument. The result may be null, and
 * goes to restore_signal_frame before the handler returns. */
struct hidden_frame *hide_signal_frame(void *context);
void restore_signal_frame(const struct hidden_frame *hidden);
