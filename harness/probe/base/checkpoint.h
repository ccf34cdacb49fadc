/* Stops the calling thread at a checkpoint until harness has answered.
 * protocol/checkpoint.rs is the other side. docs/probe.md has the format. */
#pragma once

#include "protocol.h"

#include <stdbool.h>
#include <stdint.h>

struct checkpoint_request {
  enum checkpoint checkpoint;
  const char *detail;
  /* This is called for each address in the reply as it arrives, so a list may
   * have any length. The reply may still turn out to be cut short. Where this
   * is null, REPLY_IGNORE counts as no answer. */
  void (*take_address)(uintptr_t address);
  /* This bounds the whole exchange, from connecting to the reply's end. */
  int patience_ms;
};

/* Returns whether harness gave a reply, whole and in time, and stores its kind
 * in `reply`. It leaves errno as it was.
 *
 * It records that the checkpoint was reached, and then that it was answered, so
 * every way to fail shows as the lack of the second event. If the settings name
 * no socket, it returns false and records nothing. */
bool checkpoint_ask(const struct checkpoint_request *request,
                    enum reply *reply);
