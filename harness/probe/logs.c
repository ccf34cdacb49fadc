/* Keeps the runtimes' logs from being lost, truncated, or written into the program's files. */
#include "probe.h"

#define MAIN_LOG "report"
#define UBSAN_LOG "report-ub"

/* gcc's libubsan has a report file of its own. Beside another runtime, `log_path` never reaches it. */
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

int logs_create(const char *path) {
    int fd = open_file(path, O_WRONLY | O_CREAT | O_APPEND);
    if (fd < 0 && (errno == ENOSPC || errno == EDQUOT)) record_loss();
    return fd;
}

/* The runtimes ignore a failed write. Writing a block shows whether theirs will fail, under a quota too. */
static void confirm_room(void) {
    static const char block[4096] = {0};
    char buffer[LOG_PATH_MAX];
    struct text path = TEXT_IN(buffer);
    unique_log_path(&path, ".room");
    int fd = logs_create(buffer);
    if (fd < 0) return;
    bool has_room = write_whole(fd, &(struct iovec){(void *)block, sizeof block}, 1);
    if (syscall(SYS_close, fd) != 0 || !has_room) record_loss();
    syscall(SYS_unlinkat, AT_FDCWD, buffer, 0);
}

static void on_death(void) {
    confirm_room();
    if (in_own_process()) record_modules();
    record("died", "");
    if (in_own_process()) profiles_flush();
}

static void adopt_second_runtime(void) {
    if (second_runtime.set_report_path) return;
    for (const struct link_map *module = _r_debug.r_map; module; module = module->l_next) {
        if (module == runtime.module || !after_prefix(base_name(module->l_name), "libubsan.so")) continue;
        const struct symbol_request requests[] = {
            {"__sanitizer_set_report_path", &second_runtime.set_report_path},
            {"__sanitizer_set_death_callback", &second_runtime.set_death_callback},
        };
        find_symbols(module, SHT_DYNSYM, requests, COUNT(requests));
        if (second_runtime.set_report_path) point_at(second_runtime.set_report_path, UBSAN_LOG);
        if (second_runtime.set_death_callback) second_runtime.set_death_callback(on_death);
    }
}

/* Whether the log lists leaks, and as many bytes of them as its last line says. */
static bool lists_every_leak(const char *path) {
    static const char entry[] = "irect leak of ", total[] = "Sanitizer: ";
    struct mapped_file file = map_file(path);
    uint64_t listed = 0;
    const char *rest = file.start;
    for (const char *found; (found = find_text(rest, file.end, entry));) listed += read_number(rest = found + sizeof entry - 1);
    const char *summary = find_text(rest, file.end, "\nSUMMARY: ");
    if (summary) summary = find_text(summary, file.end, total);
    bool is_whole = rest != file.start && (!summary || read_number(summary + sizeof total - 1) <= listed);
    unmap_file(file);
    return is_whole;
}

/* A log that a full disk has cut short takes no further byte, unless room was made meanwhile. */
void logs_confirm_check(const char *path, bool found_leaks) {
    /* Not the check's own descriptor, which another thread may have closed and reused. */
    int fd = open_file(path, O_WRONLY | O_APPEND);
    if (fd < 0) return;
    bool has_room = write_whole(fd, &(struct iovec){"\n", 1}, 1);
    if (syscall(SYS_close, fd) != 0 || !has_room || (found_leaks && !lists_every_leak(path))) record_loss();
}

EXPORT void __ubsan_on_report(void);
DECLARE_NEXT(__ubsan_on_report);

/* UBSan calls this before it prints, which covers constructors and libraries that are loaded late. */
void __ubsan_on_report(void) {
    int saved_errno = errno;
    if (settings.active) adopt_second_runtime(), confirm_room();
    if (NEXT(__ubsan_on_report)) next___ubsan_on_report();
    errno = saved_errno;
}

void logs_retire(void) {
    retire_log(MAIN_LOG);
    retire_log(UBSAN_LOG);
}

/* Sends reports to `fd` until logs_restore, which closes it. */
void logs_divert(int fd) {
    runtime.set_report_fd((void *)(intptr_t)fd);
    const char *last_opened = runtime.get_report_path ? runtime.get_report_path() : NULL;
    if (last_opened && *last_opened && !after_prefix(last_opened, settings.folder)) record("foreign-log", last_opened);
}

void logs_restore(void) { point_at(runtime.set_report_path, MAIN_LOG); }

/* The runtime never notices that its descriptor was closed, and would write into whatever file
 * takes the number next. So it lets go first, and opens a new log when it has more to say. */
static void release_logs(void) {
    if (!in_own_process() || this_thread_is_checking()) return;
    int saved_errno = errno;
    if (runtime.module) logs_restore();
    if (second_runtime.set_report_path) point_at(second_runtime.set_report_path, UBSAN_LOG);
    errno = saved_errno;
}

static bool is_log(int fd) {
    if (!settings.active || (!runtime.module && !second_runtime.set_report_path)) return false;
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
        if (!is_log(fd)) return 0;
    }
    return NEXT(close)(fd);
}

EXPORT int dup2(int from, int to) {
    if (is_log(to)) release_logs();
    return NEXT(dup2)(from, to);
}

EXPORT int dup3(int from, int to, int flags) {
    if (is_log(to)) release_logs();
    return NEXT(dup3)(from, to, flags);
}

static void release_logs_between(unsigned first, unsigned last) {
    enum { LIKELY_DESCRIPTORS = 256 }; /* a log takes the lowest free number */
    for (unsigned fd = first; fd <= last && fd - first < LIKELY_DESCRIPTORS; fd++)
        if (is_log((int)fd)) release_logs();
}

int close_range(unsigned first, unsigned last, int flags) {
    release_logs_between(first, last);
    if (NEXT(close_range)) return next_close_range(first, last, flags);
    errno = ENOSYS;
    return -1;
}

void closefrom(int first) {
    release_logs_between((unsigned)first, UINT_MAX);
    if (NEXT(closefrom)) next_closefrom(first);
}

void logs_prepare(void) {
    (void)NEXT(close), (void)NEXT(dup2), (void)NEXT(dup3);
    if (runtime.set_death_callback) runtime.set_death_callback(on_death);
    adopt_second_runtime();
}
