#include "leak/canary.h"

#include "base/compiler.h"
#include "base/process.h"
#include "base/symbols.h"
#include "leak/runtime.h"
#include "leak/setup.h"
#include "leak/tracking.h"

#include <stdlib.h>

/* A dangling pointer of the program's may keep a block alive, so there are
 * several, of a rare size. */
enum { CANARY_BLOCKS = 12 };

/* With their bits inverted, no check takes these for pointers. */
static volatile uintptr_t inverted_addresses[CANARY_BLOCKS];
static bool is_planted;
/* This is in the stack of each block, and of no other. */
static uintptr_t return_address;

/* The counter is volatile so that the loop is not unrolled, and all blocks have
 * one stack. */
static NOINLINE void plant(void) {
  for (volatile int block = 0; block < CANARY_BLOCKS; block++) {
    inverted_addresses[block] = ~(uintptr_t)malloc(CANARY_BLOCK_BYTES);
  }
  return_address = (uintptr_t)__builtin_return_address(0);
  is_planted = true;
}

bool canary_plant_if_due(void) {
  if (!settings.prove_leak_check || is_planted) {
    return is_planted;
  }
  if (process.needs_own_canary || !proof_exists(setup_hash()) ||
      !runtime_tracks_this_thread()) {
    plant();
  }
  return is_planted;
}

void canary_describe(struct text *detail) {
  if (!is_planted) {
    return;
  }
  text_add(detail, " ");
  if (process.needs_own_canary) {
    text_add(detail, "-");
  } else {
    text_add_number(detail, setup_hash());
  }
  /* A runtime prints the address of the call's last byte. */
  uintptr_t call = return_address - 1;
  text_add(detail, " ");
  text_add_number(detail, call - module_around((void *)call)->l_addr);
}

void canary_remove(void) {
  for (size_t i = 0; is_planted && i < CANARY_BLOCKS; i++) {
    free((void *)~inverted_addresses[i]);
  }
  is_planted = false;
}
