/* Spares a leak check the runtime's symbolizer, which takes ten times as long
 * as the check itself. harness looks the names up, once for the whole run.
 *
 * The option `symbolize` would do the same, but it is read once and holds for
 * all sanitizers, whose other rules and reports need names. So the hooks in
 * hooks/refusals.c make the symbolizer fail to start instead. One that has
 * already started goes on working. */
#pragma once

#include <stdbool.h>

/* Does nothing if the runtime has leak rules of its own to match. A symbolizer
 * that failed is never tried again, so the process must be about to end. */
void symbolizer_forgo(void);

/* Whether the caller is the runtime, starting a symbolizer that is forgone. */
bool symbolizer_is_refused(void);
