/* Does what its arguments say, in order: plants bugs, starts children, and ends
 * in every way there is. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))
#define REQUIRE(condition)                                                     \
  ((condition) ? (void)0                                                       \
               : (fprintf(stderr, "harmed: %s\n", #condition), exit(70)))

static void *volatile sink, *volatile dangling[64];
static volatile int largest = INT_MAX, result;
static pthread_barrier_t holding;

#ifdef TURNED_OFF
int __lsan_is_turned_off(void) { return 1; }
#endif
#ifdef BUILT_IN_RULE
const char *__lsan_default_suppressions(void) { return "leak:malloc\n"; }
#endif

NOINLINE void lose_block(size_t size) {
  sink = malloc(size);
  sink = NULL;
}

NOINLINE void planted_leak(void) { lose_block(1234), sink = NULL; }

NOINLINE void vendor_leak(void) { lose_block(100), sink = NULL; }

/* Fills a dead stretch of the stack with pointers to a leaked block. */
NOINLINE void stale_leak(void) {
  void *volatile copies[1024];
  copies[0] = malloc(777);
  for (size_t i = 1; i < 1024; i++)
    copies[i] = copies[0];
}

NOINLINE void fan_out(int depth) {
  if (!depth)
    return lose_block(8);
  fan_out(depth - 1), sink = NULL;
  fan_out(depth - 1), sink = NULL;
}

NOINLINE void vendor_flood(void) { fan_out(13), sink = NULL; }

NOINLINE void large_leak(void) { lose_block(4000), sink = NULL; }

NOINLINE void overflow_sum(void) { result = largest + 1; }

NOINLINE void bad_shift(void) { result = 1 << largest; }

NOINLINE void use_after_free(void) {
  char *volatile block = malloc(8);
  free(block);
  result = block[0];
}

static void *race(void *unused) { return result++, unused; }

static void *hold_block(void *unused) {
  void *volatile held = malloc(4242);
  pthread_barrier_wait(&holding);
  while (held)
    pause();
  return unused;
}

static void *leave_from_thread(void *unused) {
  planted_leak();
  _exit(0);
  return unused;
}

static void *leak_on_thread(void *unused) { return planted_leak(), unused; }

static void *do_nothing(void *unused) { return unused; }

static void *leave_at_once(void *unused) { return _exit(0), unused; }

static void run_thread(void *(*run)(void *), size_t stack_bytes) {
  pthread_t thread;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  if (stack_bytes)
    pthread_attr_setstacksize(&attributes, stack_bytes);
  REQUIRE(!pthread_create(&thread, &attributes, run, NULL) &&
          !pthread_join(thread, NULL));
}

static void leave_from_handler(int number) { _exit(number != SIGUSR1); }

static void leave_on_signal_stack(void) {
  static char stack[16384];
  sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
  sigaction(SIGUSR1,
            &(struct sigaction){.sa_handler = leave_from_handler,
                                .sa_flags = SA_ONSTACK},
            NULL);
  raise(SIGUSR1);
}

/* What glog's failure handler does. */
static void log_and_die(int number) {
  REQUIRE(write(STDERR_FILENO, "*** SIGSEGV received\n", 21) > 0);
  signal(number, SIG_DFL);
  raise(number);
}

static void reap(pid_t child) {
  int status;
  REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

/* A child that runs the remaining steps while it is traced, as under a
 * debugger. */
static void become_traced(void) {
  int status;
  pid_t child = fork();
  if (!child)
    return (void)ptrace(PTRACE_TRACEME, 0, NULL, NULL);
  while (waitpid(child, &status, 0) == child && WIFSTOPPED(status))
    ptrace(PTRACE_CONT, child, NULL,
           (void *)(long)(WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status)));
  exit(0);
}

static void use_plugin(const char *path, int flags, const char *function,
                       int unload) {
  void *plugin = dlopen(path, RTLD_NOW | flags);
  if (!plugin)
    fprintf(stderr, "%s\n", dlerror()), exit(71);
  ((void (*)(void))dlsym(plugin, function))();
  if (unload)
    REQUIRE(dlclose(plugin) == 0 && !dlopen(path, RTLD_NOW | RTLD_NOLOAD));
}

/* Leaves the program's own file open under the lowest descriptor numbers. */
static void reopen_descriptors(int in_one_call) {
  if (in_one_call)
    closefrom(3);
  else
    for (int fd = 3; fd < 256; fd++)
      close(fd);
  for (int i = 0; i < 4; i++)
    REQUIRE(open("own-file", O_WRONLY | O_CREAT | O_APPEND, 0644) >= 0);
}

/* As a driver does with a buffer that it has pinned. */
static void withhold_from_children(void) {
  REQUIRE(!posix_memalign((void **)&dangling[0], 4096, 1 << 20) &&
          !madvise(dangling[0], 1 << 20, MADV_DONTFORK));
}

static void fork_without_descriptors(void) {
  struct rlimit limit;
  REQUIRE(!getrlimit(RLIMIT_NOFILE, &limit) &&
          !setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, limit.rlim_max}));
  pid_t child = fork();
  child ? reap(child) : _exit(0);
  REQUIRE(!dlopen("libresolv.so.2", RTLD_NOW) &&
          !setrlimit(RLIMIT_NOFILE, &limit));
}

#define STEP(name) else if (!strcmp(*step, name))

int main(int argc, char **argv) {
  pthread_t thread;
  pid_t child;
  (void)argc;
  setvbuf(stdout, NULL, _IONBF, 0);
  for (char **step = argv + 1; *step; step++) {
    if (!**step)
      continue;
    STEP("leak") planted_leak();
    STEP("stale-leak") stale_leak();
    STEP("dangle")
    for (size_t i = 0; i < 64; i++)
      dangling[i] = malloc(i < 4 ? 90000 : 1 << 20), free(dangling[i]);
    STEP("vendor-leak") vendor_leak();
    STEP("vendor-flood") vendor_flood();
    STEP("large-leak") large_leak();
    STEP("overflow") overflow_sum();
    STEP("shift") bad_shift();
    STEP("use-after-free") use_after_free();
    STEP("race")
    pthread_create(&thread, NULL, race, NULL), usleep(50000), race(NULL),
        pthread_join(thread, NULL);
    STEP("crash-handler") signal(SIGSEGV, log_and_die);
    STEP("segv") * (volatile int *)((char *)sink + 8) = 1;
    STEP("exit") exit(atoi(*++step));
    STEP("_exit") _exit(0);
    STEP("_Exit") _Exit(0);
    STEP("quick_exit") quick_exit(0);
    STEP("raw-exit") syscall(SYS_exit_group, 0);
    STEP("kill") raise(SIGKILL);
    STEP("abort") abort();
    STEP("thread-exit")
    pthread_create(&thread, NULL, leave_from_thread, NULL),
        pthread_join(thread, NULL);
    STEP("thread") run_thread(do_nothing, 0);
    STEP("thread-leak") run_thread(leak_on_thread, 0);
    STEP("small-stack-exit") run_thread(leave_at_once, 16384);
    STEP("signal-stack-exit") leave_on_signal_stack();
    STEP("pthread_exit") pthread_exit(NULL);
    STEP("timer") ualarm(40000, 0);
    STEP("no-children") REQUIRE(waitpid(-1, NULL, WNOHANG | __WALL) < 0);
    STEP("fork")(child = fork()) ? reap(child), exit(0) : (void)0;
    STEP("exec") REQUIRE(execvp(step[1], step + 1) == 0);
    STEP("failed-exec") REQUIRE(execl("/", "/", (char *)NULL) < 0);
    STEP("bare-exec") REQUIRE(execve(step[1], step + 1, (char *[]){NULL}) == 0);
    STEP("spawn") {
      REQUIRE(posix_spawn(&child, step[1], NULL, NULL, step + 1,
                          (char *[]){NULL}) == 0);
      return waitpid(child, NULL, 0) != child;
    }
    STEP("system") REQUIRE(system(*++step) == 0);
    STEP("clearenv") clearenv();
    STEP("fork-_exit")(child = fork()) ? reap(child) : _exit(0);
    STEP("fork-exit")(child = fork()) ? reap(child) : exit(0);
    STEP("vfork-_exit")(child = vfork()) ? reap(child) : _exit(0);
    STEP("fork-killed")(child = fork())
        ? (void)(kill(child, SIGKILL), waitpid(child, NULL, 0))
        : (void)pause();
    STEP("detach") fork() ? exit(0) : (void)setsid();
    STEP("daemon") REQUIRE(daemon(1, 0) == 0);
    STEP("traced") become_traced();
    STEP("holding-thread") {
      pthread_barrier_init(&holding, NULL, 2);
      pthread_create(&thread, NULL, hold_block, NULL);
      pthread_barrier_wait(&holding);
    }
    STEP("drop-root") REQUIRE(setuid(65534) == 0);
    STEP("chdir") REQUIRE(chdir("/") == 0);
    STEP("close-each") reopen_descriptors(0);
    STEP("close-all") reopen_descriptors(1);
    STEP("call") use_plugin(step[1], 0, step[2], 0), step += 2;
    STEP("call-unload") use_plugin(step[1], 0, step[2], 1), step += 2;
    STEP("call-deepbind")
    use_plugin(step[1], RTLD_DEEPBIND, step[2], 0), step += 2;
    STEP("call-hidden") use_plugin("./libplugin.so", 0, *++step, 0);
    STEP("call-by-runpath") use_plugin("libvendor.so", 0, *++step, 0);
    STEP("runtime")((void (*)(void))dlsym(RTLD_DEFAULT, *++step))();
    STEP("pin") withhold_from_children();
    STEP("no-descriptors") fork_without_descriptors();
    STEP("print-cores") printf("%ld cores\n", sysconf(_SC_NPROCESSORS_ONLN));
    STEP("ignore-term") signal(SIGTERM, SIG_IGN);
    STEP("sleep") usleep(1000 * (useconds_t)atoi(*++step));
    STEP("print") puts(*++step);
    STEP("print-env")
    puts(getenv(step[1]) ? getenv(step[1]) : "(unset)"), step++;
    STEP("print-pid") printf("pid %d\n", getpid());
    else REQUIRE(!"a known step");
  }
  return 0;
}
