/* A STAND-IN for `rocprof-attach`, for programs on the stand-in runtime. Like
 * the real one, it holds the attach thread with ptrace from the attach to the
 * end of the detach.
 *
 * usage: attacher PID TOOL MILLISECONDS */
#define _GNU_SOURCE
#include <glob.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "attach_mailbox.h"

static pid_t thread;
static uintptr_t mailbox;

static void require(int condition, const char *what) {
  if (condition)
    return;
  perror(what);
  exit(1);
}

static void read_proc(const char *path, char *line, int capacity) {
  FILE *file = fopen(path, "r");
  require(file && fgets(line, capacity, file), path);
  fclose(file);
}

static void find_thread(const char *pid) {
  char pattern[64], name[32];
  glob_t found;
  snprintf(pattern, sizeof pattern, "/proc/%s/task/*/comm", pid);
  require(!glob(pattern, 0, NULL, &found), pattern);
  for (size_t i = 0; i < found.gl_pathc && !thread; i++) {
    read_proc(found.gl_pathv[i], name, sizeof name);
    if (!strcmp(name, ATTACH_THREAD_NAME "\n"))
      sscanf(found.gl_pathv[i], "/proc/%*d/task/%d", &thread);
  }
  globfree(&found);
  require(thread, "no thread named " ATTACH_THREAD_NAME);
}

/* The first argument of the futex call that the thread sleeps in. */
static void find_mailbox(void) {
  char path[64], line[256];
  long call = -1;
  snprintf(path, sizeof path, "/proc/%d/syscall", thread);
  for (; call != SYS_futex; usleep(1000)) {
    read_proc(path, line, sizeof line);
    sscanf(line, "%ld %lx", &call, &mailbox);
  }
}

static void hold(void) {
  require(!ptrace(PTRACE_INTERRUPT, thread, NULL, NULL) &&
              waitpid(thread, NULL, __WALL) == thread,
          "ptrace");
}

static void release(void) {
  require(!ptrace(PTRACE_CONT, thread, NULL, NULL), "ptrace");
}

static void poke(size_t offset, long word) {
  require(!ptrace(PTRACE_POKEDATA, thread, mailbox + offset, word), "ptrace");
}

static long peek(size_t offset) {
  return ptrace(PTRACE_PEEKDATA, thread, mailbox + offset, NULL);
}

/* Takes the thread held, and leaves it so. */
static const char *ask(enum request request) {
  poke(offsetof(struct mailbox, request), request);
  do
    release(), usleep(2000), hold();
  while (peek(offsetof(struct mailbox, request)) != NO_REQUEST);
  return peek(offsetof(struct mailbox, status)) ? "failure" : "success";
}

int main(int argc, char **argv) {
  static long path[sizeof((struct mailbox *)0)->tool_path / sizeof(long)];
  if (argc != 4)
    return fputs("usage: attacher PID TOOL MILLISECONDS\n", stderr), 2;
  find_thread(argv[1]);
  require(!ptrace(PTRACE_SEIZE, thread, NULL, NULL), "ptrace");
  find_mailbox();

  hold();
  strncpy((char *)path, argv[2], sizeof path - 1);
  for (size_t i = 0; i < sizeof path / sizeof *path; i++)
    poke(offsetof(struct mailbox, tool_path) + i * sizeof *path, path[i]);
  printf("Attaching to PID %s :: %s\n", argv[1], ask(ATTACH));
  release();
  usleep(1000 * (useconds_t)atoi(argv[3]));
  hold();
  printf("Detaching from PID %s :: %s\n", argv[1], ask(DETACH));
  require(!ptrace(PTRACE_DETACH, thread, NULL, NULL), "ptrace");
  /* Like rocprofv3, it exits 0 even when a request failed. */
  return 0;
}
