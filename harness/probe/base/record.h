/* Writes the test's event file, whose records protocol/event.rs reads and
 * explains. No descriptor stays open, since the program may close and reuse any
 * of them. */
#pragma once

#include "protocol.h"

#include <sys/types.h>

/* Appends an event about this process, and leaves errno as it was. `detail` is
 * empty for an event that carries nothing. */
void record(enum event event, const char *detail);

/* Appends an event about another process. */
void record_for(pid_t pid, enum event event, const char *detail);

/* Tells harness that something could not be written, in a way that needs no
 * disk space: by the event file's sticky bit or, where that cannot be set, by a
 * hole at the file's end. */
void record_loss(void);
