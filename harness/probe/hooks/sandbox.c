#include "hooks/sandbox.h"

#include "base/compiler.h"
#include "base/copies.h"
#include "base/next.h"
#include "base/process.h"
#include "leak/modules.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdint.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

/* A filter that hands calls to a listener never lets the copy finish. */
enum { TRIAL_PATIENCE_MS = 2000 };

/* The probe and a leak check make these. All of them fail, or do nothing, when
 * every argument is -1. */
static const short needed_calls[] = {
    SYS_getpid,      SYS_gettid,     SYS_geteuid,       SYS_openat,
    SYS_close,       SYS_read,       SYS_write,         SYS_writev,
    SYS_lseek,       SYS_fcntl,      SYS_faccessat,     SYS_readlinkat,
    SYS_newfstatat,  SYS_renameat,   SYS_getcwd,        SYS_mmap,
    SYS_munmap,      SYS_madvise,    SYS_mincore,       SYS_rt_sigprocmask,
    SYS_sigaltstack, SYS_prlimit64,  SYS_clone,         SYS_wait4,
    SYS_tgkill,      SYS_futex,      SYS_ppoll,         SYS_socket,
    SYS_connect,     SYS_sendto,     SYS_shutdown,      SYS_ptrace,
    SYS_prctl,       SYS_getdents64, SYS_clock_gettime, SYS_nanosleep,
    SYS_symlinkat,   SYS_unlinkat,
};

/* The first three arguments say all that there is to say about a filter. */
struct request {
  long number;
  long arguments[3];
};

static bool has_stood_aside;
static bool checked_leaks_before;

#ifdef __x86_64__
/* This serves until libc's can be looked up, which is not before libc runs. */
static long plain_syscall(long number, long first, long second, long third,
                          long fourth, long fifth, long sixth) {
  enum { MAX_ERRNO = 4095 };
  register long r10 __asm__("r10") = fourth;
  register long r8 __asm__("r8") = fifth;
  register long r9 __asm__("r9") = sixth;
  long result;
  __asm__ volatile("syscall"
                   : "=a"(result)
                   : "a"(number), "D"(first), "S"(second), "d"(third), "r"(r10),
                     "r"(r8), "r"(r9)
                   : "rcx", "r11", "memory");
  if (result < 0 && result >= -MAX_ERRNO) {
    errno = (int)-result;
    return -1;
  }
  return result;
}

static __typeof__(plain_syscall) *next_syscall = plain_syscall;
#else
#define next_syscall syscall
#endif

static bool make_needed_calls_under(void *filter) {
  const struct request *request = filter;
  /* The copy must neither dump core nor run the program's SIGSYS handler. */
  uint64_t all = UINT64_MAX;
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, NULL, sizeof all);
  syscall(SYS_prctl, PR_SET_DUMPABLE, 0L, 0L, 0L, 0L);
  const long *arguments = request->arguments;
  if (next_syscall(request->number, arguments[0], arguments[1], arguments[2],
                   0L, 0L, 0L) < 0) {
    return true;
  }
  for (size_t i = 0; i < COUNT(needed_calls); i++) {
    syscall(needed_calls[i], -1L, -1L, -1L, -1L, -1L, -1L);
  }
  return true;
}

static NOINLINE void before_filter(long number, long first, long second,
                                   long third) {
  if (!in_own_process()) {
    return;
  }
  int saved_errno = errno;
  struct request request = {number, {first, second, third}};
  if (!run_in_copy(make_needed_calls_under, &request, TRIAL_PATIENCE_MS)) {
    record_modules();
    has_stood_aside = true;
    checked_leaks_before = settings.check_leaks;
    settings.check_leaks = false;
    settings.active = false;
  }
  errno = saved_errno;
}

static bool installs_filter(long number, long first) {
  if (number == SYS_prctl) {
    return (int)first == PR_SET_SECCOMP;
  }
  return number == SYS_seccomp && ((int)first == SECCOMP_SET_MODE_STRICT ||
                                   (int)first == SECCOMP_SET_MODE_FILTER);
}

DECLARE_NEXT(prctl);

EXPORT int prctl(int option, ...) {
  long arguments[4];
  va_list rest;
  va_start(rest, option);
  for (size_t i = 0; i < COUNT(arguments); i++) {
    arguments[i] = va_arg(rest, long);
  }
  va_end(rest);
  if (installs_filter(SYS_prctl, option)) {
    before_filter(SYS_prctl, option, arguments[0], arguments[1]);
  }
  return NEXT(prctl)(option, arguments[0], arguments[1], arguments[2],
                     arguments[3]);
}

#ifdef __x86_64__
static NOINLINE long install_filter(long number, long first, long second,
                                    long third, long fourth, long fifth,
                                    long sixth) {
  before_filter(number, first, second, third);
  return next_syscall(number, first, second, third, fourth, fifth, sixth);
}

/* libseccomp comes this way, and so do the probe's own calls. With fixed
 * parameters, both branches are tail calls and add no frame. */
EXPORT __typeof__(plain_syscall) syscall_hook __asm__("syscall");
long syscall_hook(long number, long first, long second, long third, long fourth,
                  long fifth, long sixth) {
  if (installs_filter(number, first)) {
    return install_filter(number, first, second, third, fourth, fifth, sixth);
  }
  return next_syscall(number, first, second, third, fourth, fifth, sixth);
}
#endif

void sandbox_prepare(void) {
  RESOLVE_NEXT(prctl);
#ifdef __x86_64__
  next_syscall = dlsym(RTLD_NEXT, "syscall");
#endif
}

bool probe_follows_programs(void) { return settings.active || has_stood_aside; }

void sandbox_before_exit(void) {
  if (has_stood_aside && checked_leaks_before && process.lineage == FORKED) {
    settings.check_leaks = true;
    settings.active = true;
  }
}
