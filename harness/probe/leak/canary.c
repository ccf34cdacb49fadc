#include "leak/canary.h"

#include "base/compiler.h"
#include "base/files.h"
#include "base/process.h"
#include "base/symbols.h"
#include "leak/runtime.h"
#include "leak/tracking.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>

/* A dangling pointer of the program's may keep a block alive, so there are
 * several, of a rare size. */
enum { CANARY_BLOCKS = 12 };

#define FNV_OFFSET_BASIS 0xcbf29ce484222325
#define FNV_PRIME 0x100000001b3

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

static uint64_t hash_bytes(uint64_t hash, const void *start, size_t length) {
  const unsigned char *bytes = start;
  for (size_t i = 0; i < length; i++) {
    hash = (hash ^ bytes[i]) * FNV_PRIME;
  }
  return hash;
}

/* Covers the runtime's file and the built-in rules. The rest of a setup, which
 * is its options, is in the prefix that harness chose. */
static uint64_t hash_setup(void) {
  const char *path = module_path(runtime.module);
  const char *rules = runtime_built_in_rules();
  uint64_t hash = hash_bytes(FNV_OFFSET_BASIS, path, length_of(path));
  hash = hash_bytes(hash, rules, length_of(rules));
  struct stat file;
  if (syscall(SYS_newfstatat, AT_FDCWD, path, &file, 0) == 0) {
    hash = hash_bytes(hash, &file.st_mtim, sizeof file.st_mtim);
  }
  return hash;
}

/* harness creates this file once it has seen a canary with this setup. */
static bool setup_is_proven(void) {
  char buffer[LOG_PATH_MAX];
  struct text path = TEXT_IN(buffer);
  text_add(&path, settings.proof_prefix);
  text_add_number(&path, hash_setup());
  return file_allows(path.data, F_OK);
}

bool canary_plant_if_due(void) {
  if (!settings.prove_leak_check || is_planted) {
    return is_planted;
  }
  if (process.needs_own_canary || !setup_is_proven() ||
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
    text_add_number(detail, hash_setup());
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
