/* Keeps the runtimes' logs from being misdirected, truncated, or written into
 * the program's files. */
#pragma once

#include <link.h>
#include <stdbool.h>

/* Gives a new image or a forked child its id, and moves aside the logs that
 * were left under its pid. This precedes its first record. */
void logs_retire(void);

/* Gives every runtime its log and a death callback. This runs before main. */
void logs_prepare(void (*on_death)(void));

/* Does the same for the UBSan in `module`, which is about to report. gcc's has
 * a report file of its own, in libubsan or in each library that links it
 * statically, and beside another runtime the `log_path` option misses that. */
void logs_before_ubsan_report(const struct link_map *module,
                              void (*on_death)(void));

/* Records where the reports have gone if the program has pointed them
 * elsewhere. It takes no lock, so a dying runtime may call it. */
void logs_notice_diversion(void);

/* Sends the runtime's reports to `fd` until logs_restore, which closes it. */
void logs_divert(int fd);
void logs_restore(void);

/* Whether a runtime has its log open as `fd`. It leaves errno as it was. */
bool is_log_descriptor(int fd);

/* Makes the runtimes close their logs. They open new ones when they have more
 * to say. It leaves errno as it was. */
void logs_release(void);
