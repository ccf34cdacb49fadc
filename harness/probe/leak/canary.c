#include "leak/canary.h"

#include "base/compiler.h"
#include "base/copies.h"
#include "base/files.h"
#include "base/log_paths.h"
#include "base/process.h"
#include "base/symbols.h"
#include "leak/aliases.h"
#include "leak/check_log.h"
#include "leak/runtime.h"
#include "leak/side_check.h"
#include "leak/threads.h"
#include "leak/tracking.h"
#include "leak/wipe.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>

/* A dangling pointer of the program's may keep a block alive, so there are
 * several, of a rare size. suppressions/generate.rs has the same numbers. */
enum { CANARY_BLOCKS = 12, CANARY_BYTES = 90007 };

#define FNV_OFFSET_BASIS 0xcbf29ce484222325
#define FNV_PRIME 0x100000001b3

static void *volatile latest_block;
static bool is_planted;

/* This function's name is the pattern of the last leak rule that
 * suppressions/generate.rs writes. The counter is volatile so that the loop is
 * not unrolled, and all blocks have one stack. */
EXPORT NOINLINE void hrn_q7_cnry(void);
void hrn_q7_cnry(void) {
  for (volatile int block = 0; block < CANARY_BLOCKS; block++) {
    latest_block = malloc(CANARY_BYTES);
  }
  latest_block = NULL;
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

/* Opens and closes the file that exists once a canary was seen with this setup.
 * Returns whether it could. */
static bool touch_proof(int flags) {
  char buffer[LOG_PATH_MAX];
  struct text path = TEXT_IN(buffer);
  text_add(&path, settings.proof_prefix);
  text_add_number(&path, hash_setup());
  int fd = open_file(path.data, flags);
  if (fd < 0) {
    return false;
  }
  close_file(fd);
  return true;
}

static bool setup_is_proven(void) { return touch_proof(O_PATH); }

void canary_publish_proof(void) {
  if (!process.needs_own_canary) {
    touch_proof(O_WRONLY | O_CREAT);
  }
}

bool canary_plant_if_due(void) {
  if (!settings.prove_leak_check || is_planted) {
    return is_planted;
  }
  if (!process.needs_own_canary && setup_is_proven() &&
      runtime_tracks_this_thread()) {
    return false;
  }
  hrn_q7_cnry();
  is_planted = true;
  return true;
}

static bool runtime_is_shared_and_from_gcc(void) {
  const char *name = base_name(runtime.module->l_name);
  return after_prefix(name, "libasan.so") || after_prefix(name, "liblsan.so");
}

/* gcc's runtimes read the debug info of every module before they name one
 * frame. The canary's fate rests on two frames, so a copy of the process that
 * hides the other modules proves as much, in a fraction of the time. */
bool canary_is_cheaper_in_copy(void) {
  return runtime_is_shared_and_from_gcc() && settings.prove_leak_check &&
         !process.needs_own_canary && !is_planted && !setup_is_proven() &&
         copy_would_be_whole();
}

static bool plant_and_check(void *unused) {
  (void)unused;
  char buffer[LOG_PATH_MAX];
  struct text path = TEXT_IN(buffer);
  unique_log_path(&path, "canary");
  int fd = open_check_log(buffer);
  if (fd < 0) {
    return false;
  }
  aliases_turn_on();
  hrn_q7_cnry();
  wipe_stack();
  run_side_check(fd);
  if (read_rule_table(buffer).canary_blocks) {
    canary_publish_proof();
  }
  return true;
}

void canary_prove_in_copy(void) {
  /* Giving up costs only the usual canary. */
  enum { PATIENCE_MS = 2000 };
  if (!setup_is_proven()) {
    run_in_copy(plant_and_check, NULL, PATIENCE_MS);
  }
}
