/* Correct programs that do what the probe's hooks could get wrong. The argument
 * names one, and without an argument this lists them. Each prints what it saw,
 * which is the same in every run. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <spawn.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

/* ASan would move the array that serves as a stack out of its frame. */
#define PLAIN_FRAME __attribute__((noinline, no_sanitize("address")))
#define COUNT(array) (sizeof(array) / sizeof *(array))

static char *own_path;

static void print_ending_of(pid_t child) {
  int status = 0;
  waitpid(child, &status, 0);
  printf("the child's status is %#x\n", status);
}

static void become(const char *name) {
  fflush(stdout);
  execl(own_path, own_path, name, NULL);
}

/* Live frames below the stack pointer. */

static const char *live_text;

static void print_live_text(void) { printf("the frame holds %s\n", live_text); }

static void leave(void) { exit(3); }

static void leave_on_signal(int number) { exit(number); }

/* The output waits in this frame until exit flushes it, after the leak check.
 */
static PLAIN_FRAME void hold_frame_and(void (*go_on)(void)) {
  char text[] = "its text";
  char buffer[256];
  setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
  live_text = text;
  atexit(print_live_text);
  go_on();
  abort();
}

static ucontext_t caller, coroutine;

static void enter_coroutine(void) { swapcontext(&caller, &coroutine); }

static PLAIN_FRAME void exit_in_coroutine(void) {
  char stack[48 << 10];
  getcontext(&coroutine);
  coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
  makecontext(&coroutine, leave, 0);
  hold_frame_and(enter_coroutine);
}

static void raise_signal(void) { raise(SIGUSR1); }

static PLAIN_FRAME void exit_in_handler(void) {
  char stack[48 << 10];
  sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
  struct sigaction action = {.sa_handler = leave_on_signal,
                             .sa_flags = SA_ONSTACK};
  sigaction(SIGUSR1, &action, NULL);
  hold_frame_and(raise_signal);
}

static void *fail_to_exec(void *unused) {
  execl("/", "/", NULL);
  printf("exec says %s\n", strerror(errno));
  return unused;
}

static PLAIN_FRAME void *descend_and_exec(void *floor) {
  volatile char used[(char *)__builtin_frame_address(0) - (char *)floor];
  used[0] = 0;
  fail_to_exec(NULL);
  return used[0] ? floor : NULL;
}

/* The thread's stack is the top of an array, whose rest holds data. */
static void thread_on_own_stack(void) {
  enum { STACK_BYTES = 1 << 20, DATA_BYTES = 1 << 20, LEFT_BYTES = 40 << 10 };
  static _Alignas(4096) char memory[DATA_BYTES + STACK_BYTES];
  memset(memory, 1, DATA_BYTES);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstack(&attributes, memory + DATA_BYTES, STACK_BYTES);
  pthread_t thread;
  pthread_create(&thread, &attributes, descend_and_exec,
                 memory + DATA_BYTES + LEFT_BYTES);
  pthread_join(thread, NULL);
  printf("the data is %s\n", memchr(memory, 0, DATA_BYTES) ? "lost" : "whole");
}

static void small_stack_limit(void) {
  setrlimit(RLIMIT_STACK, &(struct rlimit){128 << 10, 128 << 10});
  become("return");
}

/* Threads. */

struct connection {
  pthread_t thread;
  char buffer[256 << 10];
};
static sem_t served;

static void *free_own_handle(void *connection) {
  free(connection);
  sem_post(&served);
  return NULL;
}

static void threads_free_their_handles(void) {
  pthread_attr_t detached;
  pthread_attr_init(&detached);
  pthread_attr_setdetachstate(&detached, PTHREAD_CREATE_DETACHED);
  sem_init(&served, 0, 0);
  for (int i = 0; i < 20; i++) {
    struct connection *connection = malloc(sizeof *connection);
    pthread_create(&connection->thread, &detached, free_own_handle, connection);
    sem_wait(&served);
  }
  puts("served");
}

/* The runtimes cannot join the main thread, but this link goes with it. */
static void *outlive(void *unused) {
  while (access("/proc/self/exe", F_OK) == 0) {
    usleep(1000);
  }
  puts("main has left");
  return unused;
}

static void main_leaves_first(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, outlive, NULL);
  pthread_detach(thread);
  pthread_exit(NULL);
}

static void *sleep_for_good(void *unused) {
  for (;;) {
    pause();
  }
  return unused;
}

static void exec_beside_a_thread(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, sleep_for_good, NULL);
  become("look-for-children");
}

static void look_for_children(void) {
  printf("waiting gives %d\n", waitpid(-1, NULL, WNOHANG | __WALL));
}

/* The environment. */

static void *run_command(void *command) {
  printf("system gives %#x\n", system(command));
  return NULL;
}

static void setenv_during_system(void) {
  int started[2], released[2];
  if (pipe(started) != 0 || pipe(released) != 0) {
    abort();
  }
  char command[64];
  sprintf(command, "echo >&%d; read line <&%d; exit 5", started[1],
          released[0]);
  unsetenv("LD_PRELOAD");
  pthread_t thread;
  pthread_create(&thread, NULL, run_command, command);
  char byte;
  if (read(started[0], &byte, 1) != 1) {
    abort();
  }
  printf("LD_PRELOAD is %s\n", getenv("LD_PRELOAD") ? "back" : "unset");
  setenv("MODE", "set meanwhile", 1);
  if (write(released[1], "\n", 1) != 1) {
    abort();
  }
  pthread_join(thread, NULL);
  printf("MODE is %s\n", getenv("MODE") ? getenv("MODE") : "unset");
}

static void shells_without_environment(void) {
  clearenv();
  printf("a shell is there: %d\n", system(NULL) != 0);
  FILE *stream = popen("echo \"$0\" $# 'it'\\''s' '$HOME'; kill -9 $$", "r");
  char line[64];
  printf("it said %s", fgets(line, sizeof line, stream));
  printf("pclose gives %#x\n", pclose(stream));
}

static void spawn_and_vfork(void) {
  pid_t child;
  char *words[] = {own_path, "return", NULL};
  printf("%d\n", posix_spawn(&child, "/absent", NULL, NULL, words, environ));
  posix_spawn(&child, own_path, NULL, NULL, words, NULL);
  print_ending_of(child);
  child = vfork();
  if (child == 0) {
    _exit(4);
  }
  print_ending_of(child);
}

/* Sandboxes. */

enum installer { BY_PRCTL, BY_SYSCALL };

static void filter_call(enum installer installer, unsigned number,
                        unsigned if_it_is, unsigned otherwise) {
  struct sock_filter code[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, if_it_is),
      BPF_STMT(BPF_RET | BPF_K, otherwise),
  };
  struct sock_fprog program = {COUNT(code), code};
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  if (installer == BY_PRCTL) {
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
  } else {
    syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program);
  }
}

static void children_in_sandboxes(void) {
  const unsigned forbidden[] = {SYS_openat, SYS_fcntl, SYS_readlinkat};
  for (size_t i = 0; i < COUNT(forbidden); i++) {
    fflush(stdout);
    pid_t child = fork();
    if (child == 0) {
      filter_call(i % 2 ? BY_PRCTL : BY_SYSCALL, forbidden[i],
                  SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW);
      close(STDOUT_FILENO);
      _exit(6);
    }
    print_ending_of(child);
  }
}

/* This filter leaves the probe alone, so the process is still checked. */
static void lenient_sandbox(void) {
  filter_call(BY_SYSCALL, SYS_reboot, SECCOMP_RET_KILL_PROCESS,
              SECCOMP_RET_ALLOW);
}

/* State that a hook might disturb. */

static void descriptors_and_errors(void) {
  int first = open("/dev/null", O_RDONLY);
  dlclose(dlopen("libm.so.6", RTLD_NOW));
  errno = EDOM;
  close(first);
  printf("errno is %d\n", errno);
  printf("reused: %d\n", open("/dev/null", O_RDONLY) == first);
  printf("loaded: %d\n", dlopen("/absent.so", RTLD_NOW) != NULL);
  puts(dlerror());
  long result = syscall(SYS_close, -1);
  printf("syscall gives %ld and %d\n", result, errno);
}

/* Portable programs look for closefrom, since glibc has it only from 2.34. */
static void closefrom_if_present(void) {
  void (*close_from)(int) = dlsym(RTLD_DEFAULT, "closefrom");
  int fd = fcntl(STDOUT_FILENO, F_DUPFD, 100);
  if (close_from) {
    close_from(fd);
  } else {
    close(fd);
  }
  printf("closed: %d\n", fcntl(fd, F_GETFD) < 0);
}

static void signals_across_failed_exec(void) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, SIGUSR2);
  sigaddset(&set, SIGCHLD);
  sigprocmask(SIG_SETMASK, &set, NULL);
  raise(SIGUSR2);
  fail_to_exec(NULL);
  sigpending(&set);
  printf("pending: %d %d\n", sigismember(&set, SIGUSR2),
         sigismember(&set, SIGCHLD));
  sigprocmask(SIG_SETMASK, NULL, &set);
  printf("blocked: %d %d\n", sigismember(&set, SIGUSR2),
         sigismember(&set, SIGTERM));
}

static void just_return(void) {}

static const struct {
  const char *name;
  void (*run)(void);
} programs[] = {
    {"return", just_return},
    {"exit-in-coroutine", exit_in_coroutine},
    {"exit-in-handler", exit_in_handler},
    {"thread-on-own-stack", thread_on_own_stack},
    {"small-stack-limit", small_stack_limit},
    {"threads-free-their-handles", threads_free_their_handles},
    {"main-leaves-first", main_leaves_first},
    {"exec-beside-a-thread", exec_beside_a_thread},
    {"look-for-children", look_for_children},
    {"setenv-during-system", setenv_during_system},
    {"shells-without-environment", shells_without_environment},
    {"spawn-and-vfork", spawn_and_vfork},
    {"children-in-sandboxes", children_in_sandboxes},
    {"lenient-sandbox", lenient_sandbox},
    {"descriptors-and-errors", descriptors_and_errors},
    {"closefrom-if-present", closefrom_if_present},
    {"signals-across-failed-exec", signals_across_failed_exec},
};

int main(int argc, char **argv) {
  own_path = argv[0];
  /* No leak check can run after this, so it is not in the list. */
  if (argc > 1 && strcmp(argv[1], "strict-sandbox") == 0) {
    filter_call(BY_PRCTL, SYS_exit_group, SECCOMP_RET_ALLOW,
                SECCOMP_RET_KILL_PROCESS);
    _exit(0);
  }
  for (size_t i = 0; i < COUNT(programs); i++) {
    if (argc == 1) {
      puts(programs[i].name);
    } else if (strcmp(argv[1], programs[i].name) == 0) {
      programs[i].run();
    }
  }
  return 0;
}
