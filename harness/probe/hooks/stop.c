#include "hooks/stop.h"

#include "base/clock.h"
#include "base/compiler.h"
#include "base/next.h"
#include "base/process.h"
#include "hooks/finish.h"
#include "hooks/growth.h"
#include "leak/check.h"
#include "leak/checker.h"
#include "leak/runtime.h"
#include "leak/wipe.h"
#include "protocol.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

DECLARE_NEXT(sigaction);
DECLARE_NEXT(signal);
DECLARE_NEXT(__sysv_signal);

/* The handler posts this to wake the thread that finishes the image. */
static sem_t stop_request;
/* This is the process that has that thread, or 0. A forked child inherits the
 * handler, but not the thread. */
static pid_t pid_with_stop_thread;
/* That thread has done all that needs a lock. */
static _Atomic bool stop_thread_is_idle;
/* This is the program's own action, if it asked for SA_RESETHAND. */
static struct sigaction one_shot_action;

/* An action as the kernel has it. A profiler that wraps sigaction, as rocprofv3
 * does, installs a one-shot handler of its own whatever it is asked for. That
 * finalizes, may call the handler that was asked for, and raises the signal
 * again. Only the system call gets past such a wrapper. */
struct kernel_action {
  void (*handler)(int number, siginfo_t *info, void *context);
  unsigned long flags;
  void (*restorer)(void);
  uint64_t mask;
};

/* This is that profiler's action. */
static struct kernel_action wrappers_action;

static bool change_kernel_action(const struct kernel_action *wanted,
                                 struct kernel_action *old) {
  return syscall(SYS_rt_sigaction, settings.stop_signal, wanted, old,
                 _NSIG / 8) == 0;
}

static void die_of_stop_signal(void) {
  sigset_t only_stop_signal;
  sigemptyset(&only_stop_signal);
  sigaddset(&only_stop_signal, settings.stop_signal);
  const struct kernel_action real_default = {0};
  change_kernel_action(&real_default, NULL);
  syscall(SYS_rt_sigprocmask, SIG_UNBLOCK, &only_stop_signal, NULL, _NSIG / 8);
  syscall(SYS_tgkill, current_pid(), current_tid(), settings.stop_signal);
}

/* No signal announces a request to list the heap, since the program may have a
 * use for each. So this looks for one every so often. */
IN_CALLERS_FRAME void wait_for_stop_request(void) {
  enum { BETWEEN_LOOKS_MS = 10 };
  if (!settings.lists_heap) {
    while (sem_wait(&stop_request) != 0) {
      /* The wait was interrupted. */
    }
    return;
  }
  while (sem_trywait(&stop_request) != 0) {
    growth_serve_request();
    struct timespec pause = {0, BETWEEN_LOOKS_MS * NANOSECONDS_PER_MILLISECOND};
    syscall(SYS_nanosleep, &pause, NULL);
  }
}

static void *finish_on_request(void *unused) {
  prctl(PR_SET_NAME, PROBE_THREAD_NAME);
  stop_thread_is_idle = true;
  wait_for_stop_request();
  finish_image(BY_SIGNAL);
  die_of_stop_signal();
  return unused;
}

/* Once the check has the allocator's locks, this waits for the process's death.
 * It returns if the check does not get them soon, since this thread may be the
 * one that holds them. */
IN_CALLERS_FRAME void wait_unless_check_is_blocked(void) {
  enum { PATIENCE_MS = 300 };
  bool has_begun = false;
  for (int waited = 0; has_begun || waited < PATIENCE_MS; waited++) {
    sleep_one_millisecond();
    has_begun = has_begun || check_has_stopped_the_world();
  }
}

/* The check cannot run in the handler, because this thread may be inside
 * malloc. The handler waits instead, so that the program runs no further. */
void instead_of_default(int number, siginfo_t *info, void *context);
HIDDEN_WIPED_ENTRY(instead_of_default, request_stop);
ENTRY_BODY void request_stop(int number, siginfo_t *info, void *context) {
  (void)number;
  (void)info;
  if (pid_with_stop_thread != current_pid()) {
    die_of_stop_signal();
    return;
  }
  int saved_errno = errno;
  /* A profiler that passes the signal on may have no context to give. */
  struct hidden_frame *hidden = context ? hide_signal_frame(context) : NULL;
  sem_post(&stop_request);
  wait_unless_check_is_blocked();
  restore_signal_frame(hidden);
  errno = saved_errno;
}

static const struct sigaction stand_in_for_default = {
    .sa_sigaction = instead_of_default,
    .sa_flags = SA_RESTART | SA_SIGINFO,
};

/* This replaces the SA_RESETHAND of a profiler's action. */
static void run_wrapper(int number, siginfo_t *info, void *context) {
  struct kernel_action stand_in = wrappers_action;
  stand_in.handler = instead_of_default;
  stand_in.flags &= ~(unsigned long)SA_RESETHAND;
  stand_in.flags |= SA_SIGINFO;
  change_kernel_action(&stand_in, NULL);
  wrappers_action.handler(number, info, context);
}

/* The probe never asks for SA_RESETHAND, so an action with it is a wrapper's.
 */
static void take_over_wrappers_reset(void) {
  struct kernel_action action;
  if (!change_kernel_action(NULL, &action) || !(action.flags & SA_RESETHAND) ||
      !action.handler || (void *)action.handler == (void *)SIG_IGN) {
    return;
  }
  wrappers_action = action;
  action.handler = run_wrapper;
  action.flags &= ~(unsigned long)SA_RESETHAND;
  action.flags |= SA_SIGINFO;
  change_kernel_action(&action, NULL);
}

/* Like the sigaction that the probe hides, for the stop signal. */
static int pass_action_on(const struct sigaction *wanted,
                          struct sigaction *old) {
  int result = NEXT(sigaction)(settings.stop_signal, wanted, old);
  if (result != 0) {
    return result;
  }
  if (old && old->sa_sigaction == run_wrapper) {
    old->sa_sigaction = wrappers_action.handler;
    old->sa_flags = (int)wrappers_action.flags;
  }
  if (wanted) {
    take_over_wrappers_reset();
  }
  return 0;
}

/* This replaces SA_RESETHAND, which would bring back the real default. */
static void run_one_shot(int number, siginfo_t *info, void *context) {
  pass_action_on(&stand_in_for_default, NULL);
  if (one_shot_action.sa_flags & SA_SIGINFO) {
    one_shot_action.sa_sigaction(number, info, context);
  } else {
    one_shot_action.sa_handler(number);
  }
}

static bool is_one_shot(const struct sigaction *action) {
  return action->sa_handler != SIG_IGN && (action->sa_flags & SA_RESETHAND);
}

/* Like sigaction for the stop signal. It installs the probe's handlers in place
 * of the default and of a one-shot action, and hides them in `old`. */
static NOINLINE int change_stop_action(const struct sigaction *wanted,
                                       struct sigaction *old) {
  struct sigaction earlier_one_shot = one_shot_action;
  struct sigaction wrapped;
  const struct sigaction *installed = wanted;
  if (wanted && wanted->sa_handler == SIG_DFL) {
    installed = &stand_in_for_default;
  } else if (wanted && is_one_shot(wanted)) {
    one_shot_action = *wanted;
    wrapped = *wanted;
    wrapped.sa_sigaction = run_one_shot;
    wrapped.sa_flags &= (int)~SA_RESETHAND;
    wrapped.sa_flags |= SA_SIGINFO;
    installed = &wrapped;
  }

  int result = pass_action_on(installed, old);
  if (result != 0 || !old) {
    return result;
  }
  if (old->sa_sigaction == instead_of_default) {
    *old = (struct sigaction){.sa_handler = SIG_DFL};
  } else if (old->sa_sigaction == run_one_shot) {
    *old = earlier_one_shot;
  }
  return 0;
}

/* Like signal() for the stop signal. */
static sighandler_t change_stop_handler(sighandler_t handler, int flags) {
  struct sigaction wanted = {.sa_handler = handler, .sa_flags = flags};
  struct sigaction old;
  if (change_stop_action(&wanted, &old) != 0) {
    return SIG_ERR;
  }
  return old.sa_handler;
}

static bool is_watched_signal(int number) {
  return pid_with_stop_thread && number == settings.stop_signal;
}

EXPORT int sigaction(int number, const struct sigaction *wanted,
                     struct sigaction *old) {
  if (is_watched_signal(number)) {
    return change_stop_action(wanted, old);
  }
  return NEXT(sigaction)(number, wanted, old);
}

EXPORT sighandler_t signal(int number, sighandler_t handler) {
  if (is_watched_signal(number)) {
    return change_stop_handler(handler, SA_RESTART);
  }
  return NEXT(signal)(number, handler);
}

/* This is what signal() becomes in a strict ISO C build. */
EXPORT sighandler_t __sysv_signal(int number, sighandler_t handler) {
  if (is_watched_signal(number)) {
    return change_stop_handler(handler, (int)(SA_RESETHAND | SA_NODEFER));
  }
  return NEXT(__sysv_signal)(number, handler);
}

/* The thread must take none of the program's signals. A runtime takes locks
 * while a thread starts, and a child that was forked just then would never get
 * them. So the program goes on only once the thread is idle. */
static bool start_stop_thread(void) {
  sigset_t all;
  sigset_t blocked_before;
  sigfillset(&all);
  sem_init(&stop_request, 0, 0);
  stop_thread_is_idle = false;
  pthread_sigmask(SIG_SETMASK, &all, &blocked_before);
  bool has_started = start_thread(finish_on_request);
  pthread_sigmask(SIG_SETMASK, &blocked_before, NULL);
  while (has_started && !stop_thread_is_idle) {
    sleep_one_millisecond();
  }
  return has_started;
}

static void replace_default_action(void) {
  struct sigaction current;
  if (change_stop_action(NULL, &current) == 0 &&
      current.sa_handler == SIG_DFL) {
    change_stop_action(&current, NULL);
  }
}

void stop_prepare(void) {
  RESOLVE_NEXT(sigaction);
  RESOLVE_NEXT(signal);
  if (!is_attach_test()) {
    return;
  }
  /* Under Yama, only an ancestor may trace. The attacher is a sibling, below
   * the same harness. */
  prctl(PR_SET_PTRACER, (unsigned long)settings.harness_pid);
  if (!process_checks_leaks() && !settings.coverage) {
    return;
  }
  /* The thread starts now, because a handler cannot start one. */
  if (start_stop_thread()) {
    pid_with_stop_thread = current_pid();
    replace_default_action();
  }
}
