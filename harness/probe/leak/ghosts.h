/* Keeps the frames of an unloaded library nameable.
 *
 * dlclose really unloads, so destructors run and a reload starts afresh. The
 * library's addresses are then reserved, so that no other is blamed for its
 * frames, and the runtime alone still finds it in the loader's list. It is a
 * ghost, which has code but no data to scan. */
#pragma once

#include "leak/modules.h"

#include <stdbool.h>

/* Lists the modules that are loaded now. Returns null if memory has run out. */
struct module_list *ghosts_before_unload(void);

/* Makes a ghost of each module in `loaded_before` that has gone, and frees that
 * list. It leaves errno as it was. */
void ghosts_after_unload(struct module_list *loaded_before);

/* This is false until the first ghosts_after_unload. */
bool ghosts_may_exist(void);

/* Like modules_visit, but for the ghosts. It needs ghosts_may_exist. */
int ghosts_visit(module_visitor *visit, void *data);
