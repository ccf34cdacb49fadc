/* The canary: a planted leak with a rule of its own. It needs the symbolizer,
 * so it is planted only until a setup is proven, and wherever that proof may
 * not hold. */
#include "probe.h"

#include <stdlib.h>
#include <sys/stat.h>

enum {
  /* A dangling pointer of the program's may keep a block alive, so there are
     several, of a rare size. */
  CANARY_BLOCKS = 12,
  CANARY_BYTES = 90007,
};

static void *volatile sink;
static bool is_planted;

/* Its name is the pattern of the last generated leak rule
 * (suppressions/generate.rs). */
EXPORT NOINLINE void hrn_q7_cnry(void);
void hrn_q7_cnry(void) {
  for (volatile int block = 0; block < CANARY_BLOCKS; block++)
    sink = malloc(CANARY_BYTES);
  sink = NULL;
}

static uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t length) {
  for (size_t i = 0; i < length; i++)
    hash = (hash ^ ((const unsigned char *)bytes)[i]) * 0x100000001b3;
  return hash;
}

/* Opens the file that exists once a canary was seen with these options, this
 * runtime and these built-in rules. */
static bool open_proof(int flags) {
  struct stat file;
  const char *name = module_path(runtime.module),
             *rules = runtime_built_in_rules();
  uint64_t hash = hash_bytes(0xcbf29ce484222325, name, length_of(name));
  hash = hash_bytes(hash, rules, length_of(rules));
  if (syscall(SYS_newfstatat, AT_FDCWD, name, &file, 0) == 0)
    hash = hash_bytes(hash, &file.st_mtim, sizeof file.st_mtim);

  char buffer[LOG_PATH_MAX];
  struct text path = TEXT_IN(buffer);
  text_add(&path, settings.proof_prefix);
  text_add_number(&path, hash);
  int fd = open_file(buffer, flags);
  if (fd >= 0)
    close_file(fd);
  return fd >= 0;
}

void canary_was_seen(void) {
  if (!process.needs_own_canary)
    open_proof(O_WRONLY | O_CREAT);
}

static bool prove(void *unused) {
  (void)unused;
  char buffer[LOG_PATH_MAX];
  struct text path = TEXT_IN(buffer);
  unique_log_path(&path, "canary");
  int fd = open_check_log(buffer);
  if (fd < 0)
    return false;
  modules_hide_files();
  hrn_q7_cnry();
  wipe_stack();
  check_off_the_record(fd);
  if (read_rule_table(buffer).canary_blocks)
    canary_was_seen();
  return true;
}

/* gcc's runtimes read the debug info of every module before they name one
 * frame. The canary's fate rests on two frames, so a copy of the process that
 * hides the other modules proves as much, in a fraction of the time. */
bool canary_is_cheaper_in_copy(void) {
  const char *name = base_name(runtime.module->l_name);
  bool is_gccs =
      after_prefix(name, "libasan.so") || after_prefix(name, "liblsan.so");
  return is_gccs && settings.prove_leak_check && !process.needs_own_canary &&
         !is_planted && !open_proof(O_PATH) && copy_would_be_whole();
}

/* After the real check, which has read the debug info already if the program
 * has leaks of its own. */
void canary_prove_in_copy(void) {
  enum { PATIENCE_MS = 2000 }; /* giving up costs only the usual canary */
  if (!open_proof(O_PATH))
    run_in_copy(prove, NULL, PATIENCE_MS);
}

bool canary_plant_if_due(void) {
  if (!settings.prove_leak_check || is_planted)
    return is_planted;
  if (!process.needs_own_canary && open_proof(O_PATH) &&
      runtime_tracks_this_thread())
    return false;
  hrn_q7_cnry();
  return is_planted = true;
}
