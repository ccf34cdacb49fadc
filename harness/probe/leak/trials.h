/* Shows that ASan, TSan and UBSan could report in this process: that the
 * runtime serves its allocators, and that a planted error, the sanitizer's
 * canary, is printed. Each trial runs in a copy of the process, and only until
 * one has succeeded for the same setup. */
#pragma once

/* Records each trial that fails, or has no result. This runs before main. */
void trials_run(void);
