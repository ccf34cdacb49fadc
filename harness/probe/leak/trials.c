#include "leak/trials.h"

#include "base/compiler.h"
#include "base/copies.h"
#include "base/files.h"
#include "base/hash.h"
#include "base/identity.h"
#include "base/log_paths.h"
#include "base/process.h"
#include "base/procfs.h"
#include "base/record.h"
#include "base/symbols.h"
#include "leak/planted.h"
#include "leak/runtime.h"
#include "leak/setup.h"
#include "leak/symbolizer.h"

#include <sys/resource.h>
#include <sys/syscall.h>

/* A copy waits for ever if another thread held a lock when it was made. */
enum { PATIENCE_MS = 3000 };

/* The copy writes these into its log, beside what the runtime prints. */
#define SERVED "the runtime serves the allocator\n"
#define COMPLETE "the trial is complete\n"

struct trial {
  /* This is the sanitizer or the allocator, as harness names it. */
  const char *subject;
  bool (*run)(void);
  /* The trial has succeeded if its log holds this. */
  const char *sign;
};

enum result { SUCCEEDED, FAILED, NO_RESULT };

struct attempt {
  const struct trial *trial;
  const char *log;
};

static void say(const char *line) {
  struct iovec part = {(void *)line, length_of(line)};
  write_whole(STDERR_FILENO, &part, 1);
}

/* gcc's UBSan starts at its first report, and then opens the log that its
 * options name. The canary must not stay there, as a finding. */
static bool take_stray_report(pid_t copy, const char *sign) {
  char buffer[LOG_PATH_MAX];
  struct text path = TEXT_IN(buffer);
  log_path(&path, REPORT_LOG_PREFIX ".");
  text_add_number(&path, (uint64_t)copy);
  struct mapped_file log = map_file(path.data);
  bool is_canary = log.start && find_text(log.start, log.end, sign);
  unmap_file(log);
  if (is_canary) {
    syscall(SYS_unlinkat, AT_FDCWD, path.data, 0);
  }
  return is_canary;
}

/* A runtime that has yet to start mostly reads the process's first environment.
 * With this, it leaves the test's logs alone. */
static void point_options_at_standard_error(void) {
  enum { ENVIRONMENT_START_FIELD = 50, ENVIRONMENT_END_FIELD = 51 };
  static const char option[] = "log_path=";
  char *rest = (char *)stat_field(ENVIRONMENT_START_FIELD);
  char *end = (char *)stat_field(ENVIRONMENT_END_FIELD);
  while (rest && (rest = (char *)find_text(rest, end, option))) {
    rest += length_of(option);
    bool is_quoted = *rest == '\'' || *rest == '"';
    const char *after = after_prefix(rest + is_quoted, settings.folder);
    after = after ? after_prefix(after, "/" REPORT_LOG_PREFIX) : NULL;
    for (const char *word = "stderr"; after && rest < after + is_quoted;) {
      *rest++ = *word ? *word++ : ' ';
    }
  }
}

/* Cuts the copy off from the program's files, since a report calls the
 * program's own hooks. All that it prints goes to the log, after its pid. */
static bool isolate(const struct attempt *attempt) {
  enum { LIKELY_DESCRIPTORS = 256 };
  for (int fd = 0; fd < LIKELY_DESCRIPTORS; fd++) {
    close_file(fd);
  }
  int fd = open_file(attempt->log, O_WRONLY | O_CREAT | O_APPEND);
  if (fd < 0 || syscall(SYS_dup3, fd, STDERR_FILENO, 0) < 0) {
    return false;
  }
  close_file(fd);
  char buffer[24];
  struct text pid = TEXT_IN(buffer);
  text_add_number(&pid, (uint64_t)current_pid());
  text_add(&pid, "\n");
  say(pid.data);
  retire_log(REPORT_LOG_PREFIX);
  point_options_at_standard_error();
  forbid(RLIMIT_CORE);
  return true;
}

static void take_over_reports(const struct link_map *module) {
  struct runtime own = module == runtime.module ? runtime : (struct runtime){0};
  const struct symbol_request requests[] = {
      {"__sanitizer_set_report_fd", &own.set_report_fd},
      {"__sanitizer_set_death_callback", &own.set_death_callback},
  };
  find_symbols(module, SHT_DYNSYM, requests, COUNT(requests));
  if (own.set_report_fd) {
    own.set_report_fd((void *)STDERR_FILENO);
  }
  if (own.set_death_callback) {
    own.set_death_callback(NULL);
  }
}

static bool run_attempt(void *argument) {
  const struct attempt *attempt = argument;
  if (!isolate(attempt)) {
    return false;
  }
  /* Nothing that the copy does is part of the test, and it needs no names. */
  settings.active = false;
  settings.runtime_has_leak_rules = false;
  runtime.built_in_rules = NULL;
  mark_checking_thread();
  symbolizer_forgo();

  take_over_reports(runtime.module);
  if (ubsan_module()) {
    take_over_reports(ubsan_module());
  }
  if (attempt->trial->run()) {
    say(COMPLETE);
  }
  return true;
}

/* Only a trial that ran to its end can have failed. */
static enum result result_in_copy(const struct trial *trial) {
  /* An attacher may come for a thread that a library has started, and would
   * take the copy for a child of its target. */
  if (is_attach_test() && status_number("Threads") > 1) {
    return NO_RESULT;
  }
  char buffer[LOG_PATH_MAX];
  struct text path = TEXT_IN(buffer);
  unique_log_path(&path, ".trial");
  struct attempt attempt = {trial, path.data};
  run_in_copy(run_attempt, &attempt, PATIENCE_MS);

  struct mapped_file log = map_file(path.data);
  enum result result = NO_RESULT;
  if (log.start &&
      (take_stray_report((pid_t)read_number(log.start), trial->sign) ||
       find_text(log.start, log.end, trial->sign))) {
    result = SUCCEEDED;
  } else if (log.start && find_text(log.start, log.end, COMPLETE)) {
    result = FAILED;
  }
  unmap_file(log);
  syscall(SYS_unlinkat, AT_FDCWD, path.data, 0);
  return result;
}

/* `module` is the one on trial, which may be another than the runtime's. */
static bool fails(const struct trial *trial, const struct link_map *module) {
  uint64_t hash = hash_module(hash_text(setup_hash(), trial->subject), module);
  if (proof_exists(hash)) {
    return false;
  }
  enum result result = result_in_copy(trial);
  if (result == SUCCEEDED) {
    proof_publish(hash);
  } else if (result == NO_RESULT) {
    record(EVENT_UNTRIED, trial->subject);
  }
  return result == FAILED;
}

static bool say_if_served(enum allocator allocator) {
  bool is_served = false;
  bool has_result = try_allocator(allocator, &is_served);
  if (is_served) {
    say(SERVED);
  }
  return has_result;
}

static bool run_malloc(void) { return say_if_served(MALLOC); }
static bool run_operator_new(void) { return say_if_served(OPERATOR_NEW); }

static const struct trial allocator_trials[] = {
    [MALLOC] = {"malloc", run_malloc, SERVED},
    [OPERATOR_NEW] = {"operator new", run_operator_new, SERVED},
};
static const struct trial asan_trial = {
    "asan", plant_use_after_free, "AddressSanitizer: heap-use-after-free"};
static const struct trial tsan_trial = {"tsan", plant_data_race,
                                        "ThreadSanitizer: data race"};
static const struct trial ubsan_trial = {"ubsan", plant_undefined_behavior,
                                         PLANTED_FILE ":"};

static bool is_foreign(enum allocator allocator) {
  const struct link_map *module = allocator_module(allocator);
  /* A program that has the runtime inside it may have an allocator there too.
   */
  bool is_beyond_doubt = module == runtime.module && module != program_module();
  const struct trial *trial = &allocator_trials[allocator];
  if (!module || is_beyond_doubt || !fails(trial, module)) {
    return false;
  }
  char buffer[LOG_PATH_MAX];
  struct text detail = TEXT_IN(buffer);
  text_add(&detail, trial->subject);
  text_add(&detail, "\t");
  text_add(&detail, base_name(module_path(module)));
  record(EVENT_OWN_ALLOCATOR, detail.data);
  return true;
}

static void plant(const struct trial *trial, const struct link_map *module) {
  if (fails(trial, module)) {
    record(EVENT_UNREPORTED, trial->subject);
  }
}

void trials_run(void) {
  if (settings.is_debugged) {
    return;
  }
  bool has_heap = runtime.asan_init || runtime.tsan_init || runtime.check_leaks;
  /* A foreign allocator is the cause, and a canary could add nothing to it. */
  if (has_heap && !is_foreign(MALLOC) && !is_foreign(OPERATOR_NEW)) {
    if (runtime.asan_init) {
      plant(&asan_trial, runtime.module);
    } else if (runtime.tsan_init) {
      plant(&tsan_trial, runtime.module);
    }
  }
  if (ubsan_module()) {
    plant(&ubsan_trial, ubsan_module());
  }
}
