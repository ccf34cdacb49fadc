/* Keeps the runtimes' logs from being misdirected, truncated, or written into
 * the program's files. */
#pragma once

#include <stdbool.h>

/* Moves aside the logs that an earlier image of this pid has left. */
void logs_retire(void);

/* Gives gcc's libubsan a log and a death callback, if it is loaded beside
 * another runtime. It has a report file of its own, which the `log_path` option
 * then never reaches. */
void logs_adopt_second_runtime(void (*on_death)(void));

/* Sends the runtime's reports to `fd` until logs_restore, which closes it. It
 * also records if the last log lay outside the test's folder. */
void logs_divert(int fd);
void logs_restore(void);

/* Whether a runtime has its log open as `fd`. It leaves errno as it was. */
bool is_log_descriptor(int fd);

/* Makes the runtimes close their logs. They open new ones when they have more
 * to say. It leaves errno as it was. */
void logs_release(void);
