/* A tool whose attach cycles do what the variable DEED says. Each deed keeps
 * its memory reachable, unless its name says that it loses it. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include "../../../suites/workloads/rocprofiler_abi.h"
#include "mock_handles.h"

#define NOINLINE __attribute__((noinline))

/* A test that wants handles links a mock of HIP. */
#pragma weak hipMalloc
#pragma weak hipStreamCreate
#pragma weak hipStreamDestroy

struct node {
  struct node *next;
};

static struct node *volatile list;
static void *volatile block;
static size_t cycle;

static int is(const char *deed) { return !strcmp(getenv("DEED"), deed); }

static NOINLINE void pile_up(struct node *volatile *head, size_t bytes) {
  struct node *node = malloc(bytes);
  node->next = *head;
  *head = node;
}

static NOINLINE void swell(size_t bytes) { block = realloc(block, bytes); }

static size_t power_of_two_from(size_t least) {
  size_t power = 1;
  while (power < least) {
    power *= 2;
  }
  return power;
}

static NOINLINE void lose(size_t bytes) {
  block = malloc(bytes);
  block = NULL;
}

static NOINLINE void lose_a_holder(void) {
  struct node *volatile *holder = calloc(1, 8);
  block = (void *)holder;
  block = NULL;
  pile_up(holder, 2000);
}

/* Makes two to the power of `depth` stacks, and keeps a block for each. */
static NOINLINE void branch(int depth) {
  if (depth == 0) {
    pile_up(&list, 8);
    return;
  }
  branch(depth - 1);
  branch(depth - 1);
}

static void *write_output(void *buffer) {
  usleep(150000);
  free(buffer);
  return NULL;
}

static void *keep_allocating(void *unused) {
  for (;;) {
    void *volatile large = malloc(200000);
    free(large);
  }
  return unused;
}

static void *sleep_for_good(void *state) {
  for (;;) {
    pause();
  }
  return state;
}

static void start(void *(*run)(void *), void *argument) {
  pthread_t thread;
  pthread_create(&thread, NULL, run, argument);
  pthread_detach(thread);
}

static void pile_up_on_fiber(void) { pile_up(&list, 2000); }

static void run_fiber(void) {
  static char stack[256 << 10];
  static ucontext_t fiber, caller;
  getcontext(&fiber);
  fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
  fiber.uc_link = &caller;
  makecontext(&fiber, pile_up_on_fiber, 0);
  swapcontext(&caller, &fiber);
}

/* No option keeps a thread's argument or its variables from being roots. */
static __thread struct node *volatile threads_list;
static struct node *volatile *threads_argument;

static int initialize(rocprofiler_client_callback_t finalize, void *data) {
  (void)finalize;
  (void)data;
  if (is("behind-a-thread")) {
    threads_argument = calloc(1, sizeof *threads_argument);
    start(sleep_for_good, (void *)threads_argument);
  } else if (is("busy")) {
    start(keep_allocating, NULL);
  } else if (is("many-stacks")) {
    branch(13);
  } else if (is("pinned")) {
    block = aligned_alloc(4096, 1 << 20);
    madvise(block, 1 << 20, MADV_DONTFORK);
  }
  return 0;
}

static int attach(rocprofiler_client_callback_t detach,
                  rocprofiler_context_id_t *contexts, uint64_t count,
                  void *data) {
  (void)detach;
  (void)contexts;
  (void)count;
  (void)data;
  cycle++;
  if (is("piles") || is("busy") || is("many-stacks")) {
    pile_up(&list, 2000);
  } else if (is("two-small")) {
    pile_up(&list, 600);
    pile_up(&list, 700);
  } else if (is("small")) {
    pile_up(&list, 600);
  } else if (is("behind-a-thread")) {
    pile_up(threads_argument, 2000);
  } else if (is("thread-local")) {
    pile_up(&threads_list, 2000);
  } else if (is("swells")) {
    swell(cycle * 2000);
  } else if (is("doubles")) {
    swell(power_of_two_from(cycle * 2000));
  } else if (is("cache") && cycle == 2) {
    pile_up(&list, 100000);
  } else if (is("replaced")) {
    free(block);
    block = malloc(100000);
  } else if (is("loses-a-holder")) {
    lose_a_holder();
  } else if (is("fiber")) {
    run_fiber();
  } else if (is("device-memory")) {
    handle memory;
    hipMalloc(&memory, 2000);
  } else if (is("streams") || is("replaced-stream")) {
    static handle stream;
    if (stream && is("replaced-stream")) {
      hipStreamDestroy(stream);
    }
    hipStreamCreate(&stream);
  }
  return 0;
}

static void detach(void *data) {
  (void)data;
  if (is("loses-at-detach")) {
    lose(2000);
  } else if (is("output-thread")) {
    start(write_output, malloc(100000));
  }
}

rocprofiler_tool_configure_result_t *
rocprofiler_configure(uint32_t version, const char *name, uint32_t priority,
                      rocprofiler_client_id_t *client) {
  static rocprofiler_tool_configure_result_t result = {sizeof result,
                                                       initialize, NULL, NULL};
  (void)version;
  (void)name;
  (void)priority;
  (void)client;
  return &result;
}

rocprofiler_tool_configure_attach_result_t *
rocprofiler_configure_attach(uint32_t version, const char *name,
                             uint32_t priority,
                             rocprofiler_client_id_t *client) {
  static rocprofiler_tool_configure_attach_result_t result = {
      sizeof result, attach, detach, NULL};
  (void)version;
  (void)name;
  (void)priority;
  (void)client;
  return &result;
}
