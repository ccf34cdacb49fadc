/* Writes LLVM profiles on the endings where their runtime does not. Every
 * instrumented module has a runtime of its own, which only its symbol table
 * shows. Nothing is written unless the test measures coverage. */
#pragma once

void profiles_prepare(void);

/* Resets a child's counters, since its parent writes the counts so far. */
void profiles_after_fork(void);

/* Writes every module's profile, and records the modules where it cannot. */
void profiles_flush(void);

/* A profile runtime never frees its copy of LLVM_PROFILE_FILE, which becomes a
 * leak when its library is unloaded. harness sets that variable, so this has
 * the leak check ignore the copies. */
void profiles_before_unload(void);

/* Replaces the profiles of libraries that were loaded after the start.
 *
 * Such a library has written its profile before the exit handlers that were
 * registered earlier, such as the one in which the SDK finalizes tools. Its
 * counters still hold the whole. */
void profiles_rewrite_late_ones(void);
