/* Notices when a full disk, a quota or a size limit may swallow a report. The
 * runtimes ignore a failed write, so the probe records the loss for them. */
#pragma once

/* Opens a log for appending, and records a loss if there is no space for it. */
int create_log(const char *path);

/* Records a loss if a runtime could not write a report now. */
void confirm_disk_space(void);
