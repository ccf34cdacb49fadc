/* The canary is a planted leak, and shows that a check could have seen one.
 * harness knows it by the address of the call that planted it. Listing it takes
 * time, so it is planted only until a setup is proven, and wherever that proof
 * may not hold. */
#pragma once

#include "base/text.h"

#include <stdbool.h>

/* Plants the canary unless it is needless. Returns whether there is one now. */
bool canary_plant_if_due(void);

/* If there is a canary, this adds " SETUP OFFSET". SETUP is "-" if the canary
 * proves nothing for other processes. OFFSET is that of the call in the probe.
 */
void canary_describe(struct text *detail);

/* Frees the canary, so that no later check of the program's own finds it. */
void canary_remove(void);
