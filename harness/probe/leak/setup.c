#include "leak/setup.h"

#include "base/compiler.h"
#include "base/environment.h"
#include "base/files.h"
#include "base/hash.h"
#include "base/process.h"
#include "base/record.h"
#include "base/symbols.h"
#include "leak/runtime.h"

#include <sys/stat.h>
#include <sys/syscall.h>

typedef const char *text_hook(void);

/* The hooks for options come first, in the order of `option_variables`. */
enum { HOOKS = OPTION_VARIABLES + 2 };
static const char *const hook_names[HOOKS] = {
    "__asan_default_options",      "__lsan_default_options",
    "__ubsan_default_options",     "__tsan_default_options",
    "__asan_default_suppressions", "__tsan_default_suppressions",
};

/* This covers all that setup_record has recorded. */
static uint64_t recorded_hash = EMPTY_HASH;

/* Finds the definitions that the runtime calls: as for the loader, the first
 * module that exports one wins. */
static void find_hooks(text_hook *hooks[HOOKS]) {
  struct symbol_request requests[HOOKS];
  for (size_t i = 0; i < HOOKS; i++) {
    hooks[i] = NULL;
    requests[i] = (struct symbol_request){hook_names[i], &hooks[i]};
    for (const struct link_map *module = program_module(); module && !hooks[i];
         module = module->l_next) {
      find_symbols(module, SHT_DYNSYM, &requests[i], 1);
    }
  }
  /* gcc's static runtimes export no hook, and clang's TSan not its own. */
  if (runtime.module == program_module() &&
      (runtime.tsan_init ||
       !is_strongly_exported("__sanitizer_set_report_path"))) {
    find_symbols(runtime.module, SHT_SYMTAB, requests, HOOKS);
  }
}

static const char *text_of(text_hook *hook) {
  const char *text = hook ? hook() : NULL;
  return text ? text : "";
}

static void record_options(size_t variable, const char *built_in) {
  const char *name = option_variables[variable];
  const char *given = environment_get(environ, name);
  given = given ? given : "";
  if (!*built_in && same_text(given, settings.whole_options[variable])) {
    return;
  }
  size_t size = length_of(name) + length_of(built_in) + length_of(given) + 3;
  char *buffer = map_memory(size);
  if (!buffer) {
    record_loss();
    return;
  }
  /* The runtime reads them in this order, and the later value wins. */
  struct text detail = text_in(buffer, size);
  text_add(&detail, name);
  text_add(&detail, "\t");
  text_add(&detail, built_in);
  text_add(&detail, " ");
  text_add(&detail, given);
  record(EVENT_OPTIONS, detail.data);
  syscall(SYS_munmap, buffer, size);

  recorded_hash = hash_text(recorded_hash, built_in);
  if (!same_text(given, settings.whole_options[variable])) {
    recorded_hash = hash_text(hash_text(recorded_hash, name), given);
  }
}

void setup_record(void) {
  text_hook *hooks[HOOKS];
  find_hooks(hooks);
  for (size_t i = 0; i < OPTION_VARIABLES; i++) {
    record_options(i, text_of(hooks[i]));
  }
  for (size_t i = OPTION_VARIABLES; i < HOOKS; i++) {
    const char *rules = text_of(hooks[i]);
    if (*rules) {
      record(EVENT_BUILT_IN_REPORT_RULES, rules);
      recorded_hash = hash_text(recorded_hash, rules);
    }
  }
  if (runtime.detects_use_after_return && !*runtime.detects_use_after_return) {
    record(EVENT_NO_USE_AFTER_RETURN, "");
  }
}

uint64_t hash_module(uint64_t hash, const struct link_map *module) {
  if (!module) {
    return hash;
  }
  const char *path = module_path(module);
  struct stat file;
  if (syscall(SYS_newfstatat, AT_FDCWD, path, &file, 0) == 0) {
    hash = hash_bytes(hash, &file.st_mtim, sizeof file.st_mtim);
  }
  return hash_text(hash, path);
}

uint64_t setup_hash(void) {
  uint64_t hash = hash_text(recorded_hash, runtime_built_in_rules());
  return hash_module(hash, runtime.module);
}

static void add_proof_path(struct text *path, uint64_t hash) {
  text_add(path, settings.proof_prefix);
  text_add_number(path, hash);
}

bool proof_exists(uint64_t hash) {
  char buffer[LOG_PATH_MAX];
  struct text path = TEXT_IN(buffer);
  add_proof_path(&path, hash);
  return file_allows(path.data, F_OK);
}

/* If this fails, later processes merely repeat the work. */
void proof_publish(uint64_t hash) {
  char buffer[LOG_PATH_MAX];
  struct text path = TEXT_IN(buffer);
  add_proof_path(&path, hash);
  close_file(open_file(path.data, O_WRONLY | O_CREAT));
}
