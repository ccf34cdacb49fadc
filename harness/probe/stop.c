/* The stop signal of an `attach:` test. Where it would kill the process, a leak
 * check comes first.
 *
 * Our handler stands in for SIG_DFL, and the program is told that SIG_DFL is
 * there. So this also covers a program that finalizes in a handler of its own,
 * restores the default and signals itself. */
#include "probe.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/prctl.h>

DECLARE_NEXT(sigaction);
DECLARE_NEXT(signal);

static sem_t request;
static pid_t
    checker_process; /* a forked child has the handler, but not the thread */
static struct sigaction one_shot;

static void die_of_stop_signal(void) {
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, settings.stop_signal);
  NEXT(sigaction)(settings.stop_signal,
                  &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
  syscall(SYS_rt_sigprocmask, SIG_UNBLOCK, &only, NULL, _NSIG / 8);
  syscall(SYS_tgkill, current_pid(), current_tid(), settings.stop_signal);
}

static void *check_on_request(void *unused) {
  prctl(PR_SET_NAME, "harness-probe");
  while (sem_wait(&request) != 0) {
  }
  finish(BY_SIGNAL);
  die_of_stop_signal();
  return unused;
}

/* The check cannot run here: this thread may be inside malloc. It waits
 * instead, so that the program runs no further, unless the check seems to need
 * a lock that it holds. */
void instead_of_default(int number, siginfo_t *info, void *context);
WIPED_ENTRY(instead_of_default, await_check);
__asm__(".hidden instead_of_default");
ENTRY_BODY void await_check(int number, siginfo_t *info, void *context) {
  (void)number, (void)info;
  enum { PATIENCE_MS = 300 };
  if (checker_process != current_pid())
    return die_of_stop_signal();
  int saved_errno = errno;
  void *hidden = hide_signal_frame(context);
  sem_post(&request);
  bool is_safe = false;
  for (int waited = 0; is_safe || waited < PATIENCE_MS; waited++) {
    syscall(SYS_nanosleep, &(struct timespec){0, 1000000}, NULL);
    is_safe = is_safe || check_has_stopped_the_world();
  }
  restore_signal_frame(hidden);
  errno = saved_errno;
}

static const struct sigaction our_default = {
    .sa_sigaction = instead_of_default, .sa_flags = SA_RESTART | SA_SIGINFO};

/* SA_RESETHAND would bring back the real default. */
static void run_one_shot(int number, siginfo_t *info, void *context) {
  NEXT(sigaction)(number, &our_default, NULL);
  if (one_shot.sa_flags & SA_SIGINFO)
    one_shot.sa_sigaction(number, info, context);
  else
    one_shot.sa_handler(number);
}

static bool is_ours(int number) {
  return checker_process && number == settings.stop_signal;
}

static NOINLINE int change_stop_action(const struct sigaction *wanted,
                                       struct sigaction *old) {
  struct sigaction actual, earlier_one_shot = one_shot;
  if (wanted && wanted->sa_handler == SIG_DFL) {
    wanted = &our_default;
  } else if (wanted && wanted->sa_handler != SIG_IGN &&
             (wanted->sa_flags & SA_RESETHAND)) {
    actual = one_shot = *wanted;
    actual.sa_sigaction = run_one_shot;
    actual.sa_flags =
        (int)((unsigned)actual.sa_flags & ~SA_RESETHAND) | SA_SIGINFO;
    wanted = &actual;
  }
  int result = NEXT(sigaction)(settings.stop_signal, wanted, old);
  if (!result && old && old->sa_sigaction == instead_of_default)
    *old = (struct sigaction){.sa_handler = SIG_DFL};
  if (!result && old && old->sa_sigaction == run_one_shot)
    *old = earlier_one_shot;
  return result;
}

EXPORT int sigaction(int number, const struct sigaction *wanted,
                     struct sigaction *old) {
  return is_ours(number) ? change_stop_action(wanted, old)
                         : NEXT(sigaction)(number, wanted, old);
}

static sighandler_t change_stop_handler(sighandler_t handler, int flags) {
  struct sigaction old;
  return change_stop_action(
             &(struct sigaction){.sa_handler = handler, .sa_flags = flags},
             &old)
             ? SIG_ERR
             : old.sa_handler;
}

EXPORT sighandler_t signal(int number, sighandler_t handler) {
  return is_ours(number) ? change_stop_handler(handler, SA_RESTART)
                         : NEXT(signal)(number, handler);
}

/* What signal() is in a strict ISO C build. */
DECLARE_NEXT(__sysv_signal);

EXPORT sighandler_t __sysv_signal(int number, sighandler_t handler) {
  return is_ours(number)
             ? change_stop_handler(handler, (int)(SA_RESETHAND | SA_NODEFER))
             : NEXT(__sysv_signal)(number, handler);
}

void stop_prepare(void) {
  (void)NEXT(sigaction), (void)NEXT(signal);
  if (!settings.stop_signal)
    return;
  /* Under Yama, only an ancestor may trace. The attacher is a sibling, below
   * the same harness. */
  prctl(PR_SET_PTRACER, (unsigned long)settings.harness_pid);
  if (!checking_leaks() && !settings.coverage)
    return;

  /* The thread starts now, because a handler cannot start one. It must take
   * none of the program's signals. */
  sigset_t all, before;
  sigfillset(&all);
  sem_init(&request, 0, 0);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  bool has_started = start_thread(check_on_request);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  if (!has_started)
    return;
  checker_process = current_pid();

  struct sigaction current;
  if (!change_stop_action(NULL, &current) && current.sa_handler == SIG_DFL)
    change_stop_action(&current, NULL);
}
