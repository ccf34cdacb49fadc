/* Hangs in the way that its argument names. */
#define _GNU_SOURCE
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((noinline))

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *volatile lost;

static void start(void *(*function)(void *), int count) {
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 256 << 10);
  for (int i = 0; i < count; i++) {
    pthread_t thread;
    pthread_create(&thread, &small, function, NULL);
  }
  pthread_attr_destroy(&small);
}

static KEPT void wait_for_ever(void) {
  for (;;)
    pause();
}

static KEPT void *idle(void *unused) {
  wait_for_ever();
  return unused;
}

static KEPT void *take_lock(void *unused) {
  pthread_mutex_lock(&lock);
  return unused;
}

static KEPT void join_with_lock(void) {
  pthread_t thread;
  pthread_mutex_lock(&lock);
  pthread_create(&thread, NULL, take_lock, NULL);
  pthread_join(thread, NULL);
}

static KEPT void on_signal(int number) {
  (void)number;
  wait_for_ever();
}

static KEPT void send_signal(void) { raise(SIGUSR1); }

static KEPT void watch_clock(void) {
  for (struct timespec now;;)
    clock_gettime(CLOCK_MONOTONIC, &now);
}

static KEPT void leak(void) {
  lost = malloc(77);
  lost = NULL;
}

/* A careless tracer makes both of these calls return. */
static KEPT void *fill_pipe(void *unused) {
  static char bytes[1 << 20];
  int ends[2];
  if (pipe(ends) == 0)
    dprintf(1, "woke up with %zd\n", write(ends[1], bytes, sizeof bytes));
  return unused;
}

static KEPT void *await_event(void *unused) {
  struct epoll_event event;
  dprintf(1, "woke up with %d\n", epoll_wait(epoll_create1(0), &event, 1, -1));
  return unused;
}

static void end_in_order(int number) {
  dprintf(1, "got signal %d\n", number);
  exit(0);
}

/* The leak check needs the loader's lock, which this holds. */
static int stay_in_loader(struct dl_phdr_info *info, size_t size, void *gate) {
  (void)info, (void)size;
  pthread_barrier_wait(gate);
  wait_for_ever();
  return 0;
}

static void *list_modules(void *gate) {
  dl_iterate_phdr(stay_in_loader, gate);
  return NULL;
}

static KEPT void wait_for_vfork(void) {
  if (vfork() == 0) {
    pause();
    _exit(0);
  }
}

/* The leak check's tracer waits in vain for this thread to stop. */
static void *never_stop(void *unused) {
  if (vfork() == 0) {
    kill(getppid(), SIGUSR1);
    pause();
    _exit(0);
  }
  return unused;
}

int main(int argc, char **argv) {
  const char *way = argv[argc - 1];
  if (!strcmp(way, "deadlock")) {
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    start(idle, 3);
    join_with_lock();
  } else if (!strcmp(way, "crowd")) {
    /* The grace begins only once all threads are there, however long that
     * takes. */
    int ends[2];
    if (pipe(ends) == 0 && fork() == 0) {
      start(idle, 1000);
      close(ends[1]);
      join_with_lock();
    }
    close(ends[1]);
    return (int)read(ends[0], &(char){0}, 1);
  } else if (!strcmp(way, "handler")) {
    signal(SIGUSR1, on_signal);
    send_signal();
  } else if (!strcmp(way, "spin")) {
    watch_clock();
  } else if (!strcmp(way, "fragile")) {
    leak();
    start(fill_pipe, 1);
    start(await_event, 1);
    signal(SIGTERM, end_in_order);
    wait_for_ever();
  } else if (!strcmp(way, "orphan")) {
    if (fork() == 0) {
      setsid();
      join_with_lock();
    }
  } else if (!strcmp(way, "traced")) {
    if (fork() == 0) {
      ptrace(PTRACE_TRACEME, 0, NULL, NULL);
      join_with_lock();
    }
    wait_for_ever();
  } else if (!strcmp(way, "vfork")) {
    wait_for_vfork();
  } else if (!strcmp(way, "leak-check")) {
    static pthread_barrier_t gate;
    pthread_t thread;
    pthread_barrier_init(&gate, NULL, 2);
    pthread_create(&thread, NULL, list_modules, &gate);
    pthread_barrier_wait(&gate);
  } else if (!strcmp(way, "tracer")) {
    sigset_t ready;
    sigemptyset(&ready);
    sigaddset(&ready, SIGUSR1);
    sigprocmask(SIG_BLOCK, &ready, NULL);
    start(never_stop, 1);
    sigwaitinfo(&ready, NULL);
  } else if (!strcmp(way, "private")) {
    prctl(PR_SET_DUMPABLE, 0);
    wait_for_ever();
  }
  return 0;
}
