/* How the stand-in attacher talks to the stand-in runtime. The attach thread
 * sleeps on `request`, which tells a tracer where the mailbox is; the tracer
 * writes into it. */
#ifndef WORKLOADS_ATTACH_MAILBOX_H
#define WORKLOADS_ATTACH_MAILBOX_H

#define ATTACH_THREAD_NAME "rocp-bg-attach"

enum request { NO_REQUEST, ATTACH, DETACH };

/* Each field is a whole number of ptrace words. */
struct mailbox {
  _Atomic long request;
  _Atomic long status;
  char tool_path[4096];
};

#endif
