/* Whether the runtime sees what this process allocates. Unlike the canary, this
 * is cheap enough for every process. */
#pragma once

#include <stdbool.h>

/* Finds the runtime's thread variables, and lets it see Python's. This runs
 * once, before main. */
void tracking_prepare(void);

bool runtime_owns_malloc(void);

/* This is false if __lsan_disable was left on, or if that cannot be told. */
bool runtime_tracks_this_thread(void);
