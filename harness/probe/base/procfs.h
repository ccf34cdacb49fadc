/* What /proc says about this process. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct address_range {
  uintptr_t start;
  uintptr_t end;
};

/* Returns the mapping that holds `address`, or a range of two zeros. */
struct address_range mapping_around(uintptr_t address);

/* The readable mappings at one moment, for a caller with many addresses to look
 * up. The kernel takes as long to tell of one mapping as of all before it. */
struct mappings;

/* Returns null if memory has run out. The other two accept that. */
struct mappings *mappings_read(void);
struct address_range mappings_find(const struct mappings *mappings,
                                   uintptr_t address);
void mappings_free(struct mappings *mappings);

/* Returns a number from this thread's status file, or 0 if it is not there. */
uint64_t status_number(const char *field);

/* Whether a copy of the process would lack some of its memory. Drivers protect
 * pinned buffers in that way, with MADV_DONTFORK and MADV_WIPEONFORK. It is
 * also true if that cannot be told. */
bool withholds_memory_from_copies(void);
