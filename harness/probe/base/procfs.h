/* What /proc says about this process. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct address_range {
  uintptr_t start;
  uintptr_t end;
};

/* Returns the mapping that holds `address`, or a range of two zeros. */
struct address_range mapping_around(uintptr_t address);

/* Returns a number from this thread's status file, or 0 if it is not there. */
uint64_t status_number(const char *field);

/* Whether a copy of the process would lack some of its memory. Drivers protect
 * pinned buffers in that way, with MADV_DONTFORK and MADV_WIPEONFORK. It is
 * also true if that cannot be told. */
bool withholds_memory_from_copies(void);
