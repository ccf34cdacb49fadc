#include "leak/logs.h"

#include "base/compiler.h"
#include "base/files.h"
#include "base/log_paths.h"
#include "base/process.h"
#include "base/record.h"
#include "base/symbols.h"
#include "leak/runtime.h"

#include <errno.h>
#include <sys/syscall.h>

#define MAIN_LOG REPORT_LOG_PREFIX
#define UBSAN_LOG REPORT_LOG_PREFIX "-ub"

/* These are the entry points of gcc's libubsan beside another runtime. */
static struct {
  void (*set_report_path)(const char *path);
  void (*set_death_callback)(void (*callback)(void));
} second_runtime;

/* Makes a runtime close its log, and use NAME.PID for its next report. */
static void start_new_log(void (*set_report_path)(const char *),
                          const char *name) {
  char buffer[LOG_PATH_MAX];
  struct text path = TEXT_IN(buffer);
  log_path(&path, name);
  retire_log(name);
  set_report_path(path.data);
}

void logs_retire(void) {
  retire_log(MAIN_LOG);
  retire_log(UBSAN_LOG);
}

static void adopt(const struct link_map *module, void (*on_death)(void)) {
  const struct symbol_request requests[] = {
      {"__sanitizer_set_report_path", &second_runtime.set_report_path},
      {"__sanitizer_set_death_callback", &second_runtime.set_death_callback},
  };
  find_symbols(module, SHT_DYNSYM, requests, COUNT(requests));
  if (second_runtime.set_report_path) {
    start_new_log(second_runtime.set_report_path, UBSAN_LOG);
  }
  if (second_runtime.set_death_callback) {
    second_runtime.set_death_callback(on_death);
  }
}

void logs_adopt_second_runtime(void (*on_death)(void)) {
  if (second_runtime.set_report_path) {
    return;
  }
  for (const struct link_map *module = program_module(); module;
       module = module->l_next) {
    if (module != runtime.module &&
        after_prefix(base_name(module->l_name), "libubsan.so")) {
      adopt(module, on_death);
    }
  }
}

void logs_divert(int fd) {
  runtime.set_report_fd((void *)(intptr_t)fd);
  if (!runtime.get_report_path) {
    return;
  }
  const char *last_opened = runtime.get_report_path();
  if (last_opened && *last_opened &&
      !after_prefix(last_opened, settings.folder)) {
    record(EVENT_FOREIGN_LOG, last_opened);
  }
}

void logs_restore(void) { start_new_log(runtime.set_report_path, MAIN_LOG); }

void logs_release(void) {
  if (!in_own_process() || this_thread_is_checking()) {
    return;
  }
  int saved_errno = errno;
  if (runtime.module) {
    logs_restore();
  }
  if (second_runtime.set_report_path) {
    start_new_log(second_runtime.set_report_path, UBSAN_LOG);
  }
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
  bool has_runtime = runtime.module || second_runtime.set_report_path;
  if (!settings.active || !has_runtime) {
    return false;
  }
  int saved_errno = errno;
  bool is_log = is_write_only(fd) && leads_to_log(fd);
  errno = saved_errno;
  return is_log;
}
