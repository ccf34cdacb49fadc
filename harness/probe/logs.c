/* Keeps the runtimes' logs from being misdirected, truncated, or written into
 * the program's files. */
#include "probe.h"

#define MAIN_LOG "report"
#define UBSAN_LOG "report-ub"

/* gcc's libubsan has a report file of its own. Beside another runtime,
 * `log_path` never reaches it. */
static struct {
  void (*set_report_path)(const char *);
  void (*set_death_callback)(void (*)(void));
} second_runtime;

static void point_at(void (*set_report_path)(const char *), const char *name) {
  char buffer[LOG_PATH_MAX];
  struct text path = TEXT_IN(buffer);
  log_path(&path, name);
  retire_log(name);
  set_report_path(buffer);
}

static void on_death(void) {
  confirm_room();
  if (in_own_process())
    record_modules();
  record("died", "");
  if (in_own_process())
    profiles_flush();
}

static void adopt_second_runtime(void) {
  if (second_runtime.set_report_path)
    return;
  for (const struct link_map *module = _r_debug.r_map; module;
       module = module->l_next) {
    if (module == runtime.module ||
        !after_prefix(base_name(module->l_name), "libubsan.so"))
      continue;
    const struct symbol_request requests[] = {
        {"__sanitizer_set_report_path", &second_runtime.set_report_path},
        {"__sanitizer_set_death_callback", &second_runtime.set_death_callback},
    };
    find_symbols(module, SHT_DYNSYM, requests, COUNT(requests));
    if (second_runtime.set_report_path)
      point_at(second_runtime.set_report_path, UBSAN_LOG);
    if (second_runtime.set_death_callback)
      second_runtime.set_death_callback(on_death);
  }
}

EXPORT void __ubsan_on_report(void);
DECLARE_NEXT(__ubsan_on_report);

/* UBSan calls this before it prints, which covers constructors and libraries
 * that are loaded late. */
void __ubsan_on_report(void) {
  int saved_errno = errno;
  if (settings.active)
    adopt_second_runtime(), confirm_room();
  if (NEXT(__ubsan_on_report))
    next___ubsan_on_report();
  errno = saved_errno;
}

void logs_retire(void) {
  retire_log(MAIN_LOG);
  retire_log(UBSAN_LOG);
}

/* Sends reports to `fd` until logs_restore, which closes it. */
void logs_divert(int fd) {
  runtime.set_report_fd((void *)(intptr_t)fd);
  const char *last_opened =
      runtime.get_report_path ? runtime.get_report_path() : NULL;
  if (last_opened && *last_opened &&
      !after_prefix(last_opened, settings.folder))
    record("foreign-log", last_opened);
}

void logs_restore(void) { point_at(runtime.set_report_path, MAIN_LOG); }

/* The runtime never notices that its descriptor was closed, and would write
 * into whatever file takes the number next. So it lets go first, and opens a
 * new log when it has more to say. */
static void release_logs(void) {
  if (!in_own_process() || this_thread_is_checking())
    return;
  int saved_errno = errno;
  if (runtime.module)
    logs_restore();
  if (second_runtime.set_report_path)
    point_at(second_runtime.set_report_path, UBSAN_LOG);
  errno = saved_errno;
}

static bool is_log(int fd) {
  if (!settings.active || (!runtime.module && !second_runtime.set_report_path))
    return false;
  int saved_errno = errno;
  bool found = false;
  long flags = syscall(SYS_fcntl, fd, F_GETFL);
  if (flags >= 0 && (flags & O_ACCMODE) == O_WRONLY) {
    char link_buffer[40], target[PATH_MAX];
    struct text link = TEXT_IN(link_buffer);
    text_add(&link, "/proc/self/fd/");
    text_add_number(&link, (uint64_t)fd);
    if (read_link(link_buffer, target, sizeof target)) {
      const char *name = after_prefix(target, settings.real_folder);
      found = name && after_prefix(name, "/" MAIN_LOG);
    }
  }
  errno = saved_errno;
  return found;
}

EXPORT int close_range(unsigned first, unsigned last, int flags);
EXPORT void closefrom(int first);
DECLARE_NEXT(close);
DECLARE_NEXT(dup2);
DECLARE_NEXT(dup3);
DECLARE_NEXT(close_range);
DECLARE_NEXT(closefrom);

EXPORT int close(int fd) {
  if (is_log(fd)) {
    release_logs();
    if (!is_log(fd))
      return 0;
  }
  return NEXT(close)(fd);
}

EXPORT int dup2(int from, int to) {
  if (is_log(to))
    release_logs();
  return NEXT(dup2)(from, to);
}

EXPORT int dup3(int from, int to, int flags) {
  if (is_log(to))
    release_logs();
  return NEXT(dup3)(from, to, flags);
}

static void release_logs_between(unsigned first, unsigned last) {
  enum { LIKELY_DESCRIPTORS = 256 }; /* a log takes the lowest free number */
  for (unsigned fd = first; fd <= last && fd - first < LIKELY_DESCRIPTORS; fd++)
    if (is_log((int)fd))
      release_logs();
}

int close_range(unsigned first, unsigned last, int flags) {
  release_logs_between(first, last);
  if (NEXT(close_range))
    return next_close_range(first, last, flags);
  errno = ENOSYS;
  return -1;
}

void closefrom(int first) {
  release_logs_between((unsigned)first, UINT_MAX);
  if (NEXT(closefrom))
    next_closefrom(first);
}

void logs_prepare(void) {
  (void)NEXT(close), (void)NEXT(dup2), (void)NEXT(dup3);
  if (runtime.set_death_callback)
    runtime.set_death_callback(on_death);
  adopt_second_runtime();
}
