/* Options that differ for this one process. The runtimes read the kernel's copy
 * of the environment, so a character is changed in place, for as long as they
 * take to read it. */
#pragma once

/* This must run before the runtime's constructor. */
void overrides_apply(char **envp);

/* This must run before the program can pass its environment on. */
void overrides_undo(void);
