/* The stand-in's attach thread. As in the SDK, it exists only under
 * ROCP_TOOL_ATTACH=1. */
#define _GNU_SOURCE
#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "attach_mailbox.h"
#include "standin.h"

static void *serve_requests(void *unused) {
  /* Only this thread's stack points to it, so it shows as a leak if a tracer
   * holds the thread at exit. */
  struct mailbox *mailbox = calloc(1, sizeof *mailbox);
  pthread_setname_np(pthread_self(), ATTACH_THREAD_NAME);
  while (mailbox) {
    syscall(SYS_futex, &mailbox->request, FUTEX_WAIT_PRIVATE, NO_REQUEST, NULL);
    if (mailbox->request == NO_REQUEST)
      continue;
    mailbox->status = mailbox->request == ATTACH
                          ? standin_attach(mailbox->tool_path)
                          : standin_detach();
    mailbox->request = NO_REQUEST;
  }
  return unused;
}

void standin_start_attach_thread(void) {
  const char *wanted = getenv("ROCP_TOOL_ATTACH");
  if (!wanted || strcmp(wanted, "1"))
    return;
  sigset_t all, before;
  pthread_t thread;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  if (!pthread_create(&thread, NULL, serve_requests, NULL))
    pthread_detach(thread);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
}
