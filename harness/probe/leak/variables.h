/* Searches the runtime's zeroed variables for one that has no exported name. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { VARIABLES_PAGE_BYTES = 4096 };

/* Calls `visit` for each page of them that was ever touched, which few were,
 * until it returns true. */
void variables_search(bool (*visit)(void *page));
