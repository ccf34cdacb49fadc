/* The wrappers, which entries.S makes.
 *
 * None of them knows its function's signature. No tracked function takes a
 * floating-point argument, so it is enough to pass on the six integer registers
 * and the first words of the stack. */
#pragma once

#define REGISTER_WORDS 6
/* The largest argument that is passed by value is an IPC handle of 64 bytes. */
#define STACK_WORDS 8
#define ENTRY_BYTES 16
#define BOUND_ENTRIES 1024

#ifndef __ASSEMBLER__

#include <stdint.h>

/* The start of a wrapper's frame. */
struct call {
  uintptr_t registers[REGISTER_WORDS];
  uintptr_t callers_frame_pointer;
  uintptr_t return_address;
  struct stack_words {
    uintptr_t words[STACK_WORDS];
  } stack;
};

/* The entries lie in a row and are numbered from 0. First comes an exported one
 * for each function of the table. Bound ones follow, which lookups hand out. */
extern const char entries[] __attribute__((visibility("hidden")));

/* Every entry leads here. It returns what the real function did. */
uintptr_t handle_call(const struct call *call, unsigned entry);

#endif
