/* Hands the live handles over to harness. evidence/handles.rs reads the list,
 * and docs/handles.md has its format. */
#pragma once

/* Leaves an unfinished list in the log folder, unless there is one. A process
 * that dies before it has finished that is unchecked. */
void list_is_owed(void);

/* A fork handler may make a tracked call before the probe's has run. */
void list_notice_fork(void);
