#include "hooks/borrowed.h"

#include "base/compiler.h"
#include "base/next.h"
#include "base/process.h"
#include "base/procfs.h"
#include "base/symbols.h"
#include "base/text.h"
#include "leak/modules.h"
#include "leak/runtime.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

/* This is the thread that the SDK keeps for attachers. */
#define PARKED_THREAD "rocp-bg-attach"

#define SIGNAL_BIT(number) (UINT64_C(1) << ((number) - 1))

static struct {
  void *(*current_fiber)(void);
  void *(*create_fiber)(unsigned flags);
  void (*switch_to_fiber)(void *fiber, unsigned flags);
} tsan;

/* One fiber serves all calls, so that a detach may release a lock that its
 * attach took. The flag says that some thread is on it. */
static void *fiber;
static atomic_flag is_fiber_taken = ATOMIC_FLAG_INIT;

static __typeof__(pthread_cond_wait) *libc_cond_wait;

static bool is_traced(void) {
  int saved_errno = errno;
  bool has_tracer = status_number("TracerPid") != 0;
  errno = saved_errno;
  return has_tracer;
}

/* Blocking these never holds a fault back: the kernel kills the process. */
static void unblock_faults(void) {
  uint64_t faults = SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) |
                    SIGNAL_BIT(SIGFPE) | SIGNAL_BIT(SIGILL);
  syscall(SYS_rt_sigprocmask, SIG_UNBLOCK, &faults, NULL, sizeof faults);
}

void borrowed_unblock_faults(void) {
  if (is_attach_test() && is_traced()) {
    unblock_faults();
  }
}

/* Returns what leave_fiber goes back to, or null if nothing has changed. Each
 * switch orders what came before it with what follows, as in one thread. */
static void *enter_fiber(void) {
  if (atomic_flag_test_and_set(&is_fiber_taken)) {
    return NULL;
  }
  void *interrupted = tsan.current_fiber();
  if (!fiber) {
    fiber = tsan.create_fiber(0);
  }
  tsan.switch_to_fiber(fiber, 0);
  return interrupted;
}

static void leave_fiber(void *interrupted) {
  if (interrupted) {
    tsan.switch_to_fiber(interrupted, 0);
    atomic_flag_clear(&is_fiber_taken);
  }
}

void *borrowed_call_begins(void) {
  unblock_faults();
  return tsan.switch_to_fiber && is_traced() ? enter_fiber() : NULL;
}

void borrowed_call_ends(void *interrupted) { leave_fiber(interrupted); }

/* TSan would queue a signal on the fiber, where no handler runs until the next
 * call. So only a thread that takes none may sleep there. */
static bool is_parked_thread(void) {
  uint64_t blocked = 0;
  syscall(SYS_rt_sigprocmask, SIG_BLOCK, NULL, &blocked, sizeof blocked);
  char name[16] = "";
  syscall(SYS_prctl, PR_GET_NAME, name);
  return (blocked & SIGNAL_BIT(settings.stop_signal)) &&
         same_text(name, PARKED_THREAD);
}

/* The parked thread sleeps on the fiber. That covers the whole of each injected
 * call, with the SDK's own locks, and not just a tool's hooks. */
static int wait_on_fiber(pthread_cond_t *condition, pthread_mutex_t *mutex) {
  if (!is_parked_thread()) {
    return libc_cond_wait(condition, mutex);
  }
  int result;
  /* The thread may be cancelled in its wait. */
  pthread_cleanup_push(leave_fiber, enter_fiber());
  result = libc_cond_wait(condition, mutex);
  pthread_cleanup_pop(true);
  return result;
}

/* The pointer has no exported name, and some runtimes are stripped. It is the
 * one word among the runtime's zeroed globals that holds libc's address. */
static int replace_pointer(struct dl_phdr_info *module, size_t size,
                           void *unused) {
  (void)size;
  (void)unused;
  if (module->dlpi_addr != runtime.module->l_addr) {
    return 0;
  }
  for (size_t i = 0; i < module->dlpi_phnum; i++) {
    const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
    if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W)) {
      continue;
    }
    uintptr_t start = module->dlpi_addr + segment->p_vaddr;
    uintptr_t zeroed = start + segment->p_filesz + sizeof(void *) - 1;
    void **word = (void **)(zeroed & ~(sizeof(void *) - 1));
    for (; (uintptr_t)(word + 1) <= start + segment->p_memsz; word++) {
      if (*word == libc_cond_wait) {
        *word = wait_on_fiber;
        return 1;
      }
    }
  }
  return 1;
}

/* A hook would run before TSan's interceptor, or not at all if the runtime is
 * static. So this replaces the pointer by which the interceptor calls libc. The
 * version is the one that TSan asks for. */
static void step_below_cond_wait(void) {
  libc_cond_wait = dlvsym(RTLD_NEXT, "pthread_cond_wait", "GLIBC_2.3.2");
  if (libc_cond_wait) {
    modules_visit(replace_pointer, NULL);
  }
}

void borrowed_prepare(void) {
  static atomic_flag has_run = ATOMIC_FLAG_INIT;
  if (!is_attach_test() || !runtime.tsan_init ||
      atomic_flag_test_and_set(&has_run)) {
    return;
  }
  const struct symbol_request requests[] = {
      {"__tsan_get_current_fiber", &tsan.current_fiber},
      {"__tsan_create_fiber", &tsan.create_fiber},
      {"__tsan_switch_to_fiber", &tsan.switch_to_fiber},
  };
  find_symbols(runtime.module, SHT_DYNSYM, requests, COUNT(requests));
  if (tsan.switch_to_fiber) {
    step_below_cond_wait();
  }
}

DECLARE_NEXT(pthread_setname_np);

EXPORT int pthread_setname_np(pthread_t thread, const char *name) {
  borrowed_prepare();
  return NEXT(pthread_setname_np)(thread, name);
}
