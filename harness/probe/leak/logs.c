#include "leak/logs.h"

#include "base/clock.h"
#include "base/compiler.h"
#include "base/files.h"
#include "base/identity.h"
#include "base/log_paths.h"
#include "base/process.h"
#include "base/record.h"
#include "base/symbols.h"
#include "leak/runtime.h"

#include <errno.h>
#include <sys/syscall.h>

/* This is the runtime's `struct ReportFile`, after its mutex. */
enum { RUNTIME_PATH_MAX = 4096 };
struct __attribute__((packed)) report_file {
  int fd;
  char prefix[RUNTIME_PATH_MAX];
  char last_opened[RUNTIME_PATH_MAX];
  int padding;
  uintptr_t opening_pid;
};

/* This stays null unless the runtime's was found to have that form. */
static const struct report_file *report_file;
static bool is_prepared;
static bool has_second_runtime;

static bool has_alias(void) { return process.id > LARGEST_PID; }

/* The runtime appends the pid, and harness goes by the first number. */
static void set_log(void (*set_report_path)(const char *), struct text *path) {
  if (has_alias()) {
    text_add(path, ".");
    text_add_number(path, (uint64_t)process.id);
  }
  retire_log(base_name(path->data));
  set_report_path(path->data);
}

void logs_restore(void) {
  char buffer[LOG_PATH_MAX];
  struct text path = TEXT_IN(buffer);
  log_path(&path, REPORT_LOG_PREFIX);
  set_log(runtime.set_report_path, &path);
}

/* Gives a new log to the runtime in `module`, if there is a second one. Its
 * entry points are not kept, since the module may be unloaded. */
static void adopt(const struct link_map *module, void (*on_death)(void)) {
  struct runtime second = {0};
  const struct symbol_request requests[] = {
      {"__sanitizer_set_report_path", &second.set_report_path},
      {"__sanitizer_set_death_callback", &second.set_death_callback},
  };
  if (module != runtime.module) {
    find_symbols(module, SHT_DYNSYM, requests, COUNT(requests));
  }
  if (!second.set_report_path) {
    return;
  }
  has_second_runtime = true;
  /* Opening a log truncates it, so no two runtimes may have the same name. */
  char buffer[LOG_PATH_MAX];
  struct text path = TEXT_IN(buffer);
  log_path(&path, REPORT_LOG_PREFIX "-ub-");
  text_add_number(&path, monotonic_nanoseconds());
  set_log(second.set_report_path, &path);
  if (on_death && second.set_death_callback) {
    second.set_death_callback(on_death);
  }
}

static void adopt_all(void (*on_death)(void)) {
  for (const struct link_map *module = program_module(); module;
       module = module->l_next) {
    adopt(module, on_death);
  }
}

static void start_new_logs(void) {
  if (runtime.module) {
    logs_restore();
  }
  if (has_second_runtime) {
    adopt_all(NULL);
  }
}

void logs_retire(void) {
  bool parent_had_alias = has_alias();
  process.id = identity_claim();
  retire_log(REPORT_LOG_PREFIX);
  if (has_alias()) {
    char buffer[24];
    struct text pid = TEXT_IN(buffer);
    text_add_number(&pid, (uint64_t)current_pid());
    record(EVENT_ALIAS, pid.data);
  }
  if (is_prepared && (has_alias() || parent_had_alias)) {
    start_new_logs();
  }
}

static bool is_own_log(const char *path) {
  const char *name = after_prefix(path, settings.folder);
  name = name ? name : after_prefix(path, settings.real_folder);
  return name && *name == '/';
}

static NOINLINE void notice_path(const char *path) {
  if (!*path || is_own_log(path)) {
    return;
  }
  char buffer[PATH_MAX];
  struct text whole = TEXT_IN(buffer);
  if (*path != '/' && read_link("/proc/self/cwd", buffer, sizeof buffer)) {
    whole.length = length_of(buffer);
    text_add(&whole, "/");
  }
  text_add(&whole, path);
  record(EVENT_FOREIGN_LOG, whole.data);
}

static NOINLINE void record_target(enum event event, int fd) {
  char link[DESCRIPTOR_PATH_MAX];
  descriptor_path(fd, link);
  char target[PATH_MAX];
  read_link(link, target, sizeof target);
  if (!is_own_log(target)) {
    record(event, target);
  }
}

void logs_notice_diversion(void) {
  if (!report_file) {
    return;
  }
  int saved_errno = errno;
  notice_path(report_file->last_opened);
  /* A forked child keeps a standard stream, but opens a log of its own. */
  int fd = report_file->fd;
  if (fd == STDOUT_FILENO || fd == STDERR_FILENO ||
      (fd >= 0 && report_file->opening_pid == (uintptr_t)process.pid)) {
    record_target(EVENT_FOREIGN_LOG, fd);
  }
  errno = saved_errno;
}

/* No call tells where reports go without opening a file. But one returns a
 * part of the structure that does, and a new log shows whether it is that. */
static void find_report_file(void) {
  /* With a standard stream, the next call opens nothing. */
  runtime.set_report_fd((void *)STDERR_FILENO);
  const char *last_opened = runtime.get_report_path();
  logs_restore();
  if (!last_opened) {
    return;
  }
  notice_path(last_opened);
  const struct report_file *file =
      (const void *)(last_opened - offsetof(struct report_file, last_opened));
  if (file->fd == -1 && is_own_log(file->prefix)) {
    report_file = file;
  }
}

void logs_prepare(void (*on_death)(void)) {
  record_target(EVENT_OUTPUT, STDERR_FILENO);
  if (runtime.set_death_callback) {
    runtime.set_death_callback(on_death);
  }
  if (runtime.get_report_path) {
    find_report_file();
  } else if (runtime.module) {
    logs_restore();
  }
  adopt_all(on_death);
  is_prepared = true;
}

void logs_before_ubsan_report(const struct link_map *module,
                              void (*on_death)(void)) {
  if (module) {
    adopt(module, on_death);
  }
  /* gcc's UBSan has only just started, and has put `log_path` back. */
  if (runtime.module && has_alias()) {
    logs_notice_diversion();
    logs_restore();
  }
}

void logs_divert(int fd) {
  logs_notice_diversion();
  runtime.set_report_fd((void *)(intptr_t)fd);
}

void logs_release(void) {
  if (!in_own_process() || this_thread_is_checking()) {
    return;
  }
  int saved_errno = errno;
  logs_notice_diversion();
  start_new_logs();
  errno = saved_errno;
}

static bool is_write_only(int fd) {
  long flags = syscall(SYS_fcntl, fd, F_GETFL);
  return flags >= 0 && (flags & O_ACCMODE) == O_WRONLY;
}

static bool leads_to_log(int fd) {
  char link[DESCRIPTOR_PATH_MAX];
  descriptor_path(fd, link);
  char target[PATH_MAX];
  if (!read_link(link, target, sizeof target)) {
    return false;
  }
  const char *name = after_prefix(target, settings.real_folder);
  return name && after_prefix(name, "/" REPORT_LOG_PREFIX);
}

bool is_log_descriptor(int fd) {
  bool has_runtime = runtime.module || has_second_runtime;
  if (!settings.active || !has_runtime) {
    return false;
  }
  int saved_errno = errno;
  bool is_log = is_write_only(fd) && leads_to_log(fd);
  errno = saved_errno;
  return is_log;
}
