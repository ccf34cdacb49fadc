/* The names of the files in the test's log folder. */
#pragma once

#include "base/settings.h"
#include "base/text.h"

/* Adds FOLDER/NAME to `path`. */
void log_path(struct text *path, const char *name);

/* Adds FOLDER/NAME.PID.TIME, which no other image of this pid can choose. */
void unique_log_path(struct text *path, const char *name);

/* Moves NAME.PID to a unique path, because a runtime truncates its log when it
 * opens it. */
void retire_log(const char *name);
