/* Makes a thread of another process run calls, by ptrace on x86-64. Between
 * these functions the thread runs its own code. Those that return a bool return
 * false if it could not be traced, or has gone. */
#ifndef WORKLOADS_ATTACHER_TRACEE_H
#define WORKLOADS_ATTACHER_TRACEE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

bool tracee_seize(pid_t thread);
bool tracee_release(pid_t thread);

/* Copies bytes to new pages of the tracee. Returns their address, or 0. */
uintptr_t tracee_map(pid_t thread, const void *bytes, size_t size);
bool tracee_unmap(pid_t thread, uintptr_t address, size_t size);

bool tracee_call(pid_t thread, uintptr_t function, uintptr_t first_argument,
                 uintptr_t second_argument, int *result);

/* A signal stops a traced thread until its tracer passes that signal on. */
void tracees_pass_signals_on(void);

#endif
