/* Hides the modules' files from the runtime, so that it reads no debug info but
 * its own and the probe's. Only the canary's copy of a process does this. */
#pragma once

#include "leak/modules.h"

#include <stdbool.h>

/* From now on, the loader's list is shown through aliases_visit. */
void aliases_turn_on(void);
bool aliases_are_on(void);

/* Like modules_visit, but hidden modules go by a name that cannot be opened. */
int aliases_visit(module_visitor *visit, void *data);
