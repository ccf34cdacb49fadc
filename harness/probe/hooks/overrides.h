/* Turns the runtime's own check at exit off for this one process, where it
 * would come too early and be paid for twice. It stays on in the environment,
 * as a net for processes that lack the probe.
 *
 * An attach test may have turned the symbolizer off. This turns it on again for
 * a process whose runtime has rules that harness does not know.
 *
 * The runtimes read the kernel's copy of the environment, so a character is
 * changed in place, for as long as they take to read it. */
#pragma once

/* This must run before the runtime's constructor. */
void overrides_apply(char **envp);

/* This must run before the program can pass its environment on. */
void overrides_undo(void);
