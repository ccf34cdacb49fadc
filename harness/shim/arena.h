/* Memory that is never given back, and that no leak check scans. So a handle in
 * it keeps no block alive. It takes no lock. */
#pragma once

#include <stddef.h>

/* Returns zeroed memory, or null if the kernel has none. */
void *arena_take(size_t size);
