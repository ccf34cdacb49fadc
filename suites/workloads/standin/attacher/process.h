/* What /proc tells about a target. A search that finds nothing returns 0. */
#ifndef WORKLOADS_ATTACHER_PROCESS_H
#define WORKLOADS_ATTACHER_PROCESS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

pid_t find_thread(pid_t process, const char *name);

/* Stores at most `capacity` children of the process, and returns how many. */
size_t find_children(pid_t process, pid_t *children, size_t capacity);

bool is_asleep(pid_t thread);

uintptr_t find_entry_point(pid_t process);

/* `library` is a file name without a folder. */
uintptr_t find_function(pid_t process, const char *library, const char *name);

#endif
