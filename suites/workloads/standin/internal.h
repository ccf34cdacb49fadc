/* What the stand-in's files offer to each other. */
#ifndef WORKLOADS_STANDIN_INTERNAL_H
#define WORKLOADS_STANDIN_INTERNAL_H

#include <stdbool.h>

#include "standin.h"

#pragma GCC visibility push(hidden)

/* tools.c */

/* Finds, configures and initializes the tools. Returns whether there is any. */
bool tools_load(void);
void tools_attach(void);
void tools_detach(void);
void tools_announce_dispatch(const char *kernel, enum standin_phase phase);
bool tools_want_records(void);
void tools_deliver(const struct standin_record *records, size_t count);

/* buffer.c */

void buffer_start_worker(void);
void buffer_join_worker(void);
void buffer_add(struct standin_record record);

/* attach.c */

/* Gets ready for an attacher, if ROCP_TOOL_ATTACH asks for that. */
void attach_prepare(void);

#pragma GCC visibility pop

#endif
