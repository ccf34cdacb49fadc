/* A STAND-IN for `rocprof-attach`, for programs that link libstandin.so. Like
 * the real one, it borrows the thread `rocp-bg-attach` of the target and of
 * each descendant, and traces it from the attach to the end of the detach.
 *
 * usage: attacher PID TOOL [MILLISECONDS]
 * Without a duration it detaches on a line from stdin. SIGINT detaches too.
 *
 * A failed attach exits 1. A failed detach exits 0, and even prints the line of
 * success unless the target has gone.
 *
 * These select a variant:
 *   STANDIN_ROCM_7_1=1     As in ROCm 7.1 and 7.2, it borrows the main thread,
 *                          leaves descendants alone, and says nothing of the
 *                          detach.
 *   STANDIN_NO_CHILDREN=1  It leaves descendants alone.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <poll.h>
#include <signal.h>

#include "../common.h"
#include "process.h"
#include "tracee.h"

#define LIBRARY "libstandin.so"

enum { MAX_TARGETS = 64, PATIENCE_MS = 1000, UNTIL_A_LINE = -1 };

struct block {
  char *bytes;
  size_t size;
};

static bool is_rocm_7_1;
static volatile sig_atomic_t is_interrupted;

static void note_interrupt(int signal_number) {
  (void)signal_number;
  is_interrupted = 1;
}

/* Packs the variables that begin with ROCP, for rocprofiler_register_attach. */
static struct block pack_variables(void) {
  struct block block;
  FILE *stream = open_memstream(&block.bytes, &block.size);
  if (!stream)
    LOG(FATAL, "out of memory");
  uint32_t count = 0;
  fwrite(&count, sizeof count, 1, stream);
  for (char **entry = environ; *entry; entry++) {
    const char *equals = strchr(*entry, '=');
    if (!equals || strncmp(*entry, "ROCP", strlen("ROCP")))
      continue;
    fprintf(stream, "%.*s%c%s%c", (int)(equals - *entry), *entry, '\0',
            equals + 1, '\0');
    count++;
  }
  fclose(stream);
  memcpy(block.bytes, &count, sizeof count);
  return block;
}

/* Returns the thread, now traced, or 0. */
static pid_t borrow_thread(pid_t process) {
  const pid_t thread =
      is_rocm_7_1 ? process : find_thread(process, ATTACH_THREAD_NAME);
  if (!thread) {
    LOG(ERROR, "process %d has no thread " ATTACH_THREAD_NAME, process);
    return 0;
  }
  /* The real attacher is so slow to start that a new thread has settled. */
  for (int waited = 0; waited < PATIENCE_MS && !is_asleep(thread); waited++)
    usleep(1000);
  if (!tracee_seize(thread)) {
    LOG(ERROR, "cannot trace thread %d: %s", thread, strerror(errno));
    return 0;
  }
  return thread;
}

/* Calls one of the stand-in's functions, and logs why if that fails. */
static bool call(pid_t thread, const char *name, uintptr_t first_argument,
                 uintptr_t second_argument) {
  const uintptr_t function = find_function(thread, LIBRARY, name);
  int status;
  if (!function)
    LOG(ERROR, "cannot find %s in the target's " LIBRARY, name);
  else if (!tracee_call(thread, function, first_argument, second_argument,
                        &status))
    LOG(ERROR, "the target was lost during %s", name);
  else if (status)
    LOG(ERROR, "%s returned %d", name, status);
  else
    return true;
  return false;
}

static bool attach(pid_t thread, const char *tool) {
  const struct block variables = pack_variables();
  const size_t tool_size = strlen(tool) + 1;
  const uintptr_t their_variables =
      tracee_map(thread, variables.bytes, variables.size);
  const uintptr_t their_tool = tracee_map(thread, tool, tool_size);
  free(variables.bytes);
  return their_variables && their_tool &&
         call(thread, "rocprofiler_register_attach", their_variables,
              their_tool) &&
         tracee_unmap(thread, their_variables, variables.size) &&
         tracee_unmap(thread, their_tool, tool_size);
}

/* Returns how many threads it has borrowed, or 0 on a failure. Those that were
 * attached before a failure get no detach call. */
static size_t attach_tree(pid_t root, const char *tool, pid_t *threads) {
  pid_t processes[MAX_TARGETS] = {root};
  size_t count = 1;
  if (!is_rocm_7_1 && !is_switched_on("STANDIN_NO_CHILDREN"))
    for (size_t i = 0; i < count; i++)
      count +=
          find_children(processes[i], &processes[count], MAX_TARGETS - count);
  for (size_t i = 0; i < count; i++) {
    threads[i] = borrow_thread(processes[i]);
    if (!threads[i] || !attach(threads[i], tool))
      return 0;
  }
  return count;
}

static long now_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void stay(long milliseconds) {
  const bool wants_line = milliseconds == UNTIL_A_LINE;
  const long end = now_ms() + milliseconds;
  struct pollfd input = {.fd = wants_line ? STDIN_FILENO : -1,
                         .events = POLLIN};
  if (wants_line)
    printf("Press Enter to detach...");
  while (!is_interrupted && (wants_line || now_ms() < end) &&
         poll(&input, 1, 2) <= 0)
    tracees_pass_signals_on();
}

/* Returns whether all threads were let go, whatever their detach calls did. */
static bool detach_tree(const pid_t *threads, size_t count) {
  bool are_released = true;
  for (size_t i = 0; i < count; i++) {
    call(threads[i], "rocprofiler_register_detach", 0, 0);
    are_released &= tracee_release(threads[i]);
  }
  return are_released;
}

int main(int argc, char **argv) {
  const pid_t target = argc == 3 || argc == 4 ? atoi(argv[1]) : 0;
  if (target <= 0) {
    fputs("usage: attacher PID TOOL [MILLISECONDS]\n", stderr);
    return 2;
  }
  is_rocm_7_1 = is_switched_on("STANDIN_ROCM_7_1");
  setbuf(stdout, NULL);

  printf("Attaching to PID %d using library " LIBRARY "\n", target);
  pid_t threads[MAX_TARGETS];
  const size_t count = attach_tree(target, argv[2], threads);
  if (!count)
    return 1;
  signal(SIGINT, note_interrupt);
  printf("Attaching to PID %d using library " LIBRARY " :: success\n", target);

  stay(argc == 4 ? atol(argv[3]) : UNTIL_A_LINE);

  const bool are_released = detach_tree(threads, count);
  if (is_rocm_7_1)
    return 0;
  if (are_released)
    printf("Detaching from PID %d using library " LIBRARY " :: success\n",
           target);
  else
    puts("Calling detach in " LIBRARY " returned non-zero status 1");
  return 0;
}
