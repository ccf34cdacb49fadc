/* Records which modules a process loads, and walks the loader's list. */
#pragma once

#include <link.h>

/* This is the callback of dl_iterate_phdr. It returns 0 to go on. */
typedef int module_visitor(struct dl_phdr_info *module, size_t size,
                           void *data);

void modules_prepare(void);
void modules_after_fork(void);

/* This is libc's dl_iterate_phdr, without what the probe's own adds to it. */
int modules_visit(module_visitor *visit, void *data);

/* Records the modules that were loaded since the last time. */
void record_modules(void);

/* Records what the program asks dlopen for, and leaves errno as it was. */
void record_dlopen(const char *name, int flags);

/* Maps the modules' untouched globals ahead of a leak check, which reads
 * megabytes of the runtime's and would take a fault for each page. It is only a
 * hint to the kernel. */
void modules_map_globals(void);
