/* The canary is a planted leak, and shows that a check could have seen one.
 * harness knows it by its addresses. Listing it takes time, so it is planted
 * only until a setup is proven, and wherever that proof may not hold. */
#pragma once

#include "base/text.h"

#include <stdbool.h>

/* Plants the canary unless it is needless. Returns whether there is one now. */
bool canary_plant_if_due(void);

/* If there is a canary, this adds " SETUP" and then " ADDRESS" for each block.
 * SETUP is "-" if the canary proves nothing for other processes. The addresses
 * have their bits inverted, so that no check takes one for a pointer. */
void canary_describe(struct text *detail);

/* Frees the canary, so that no later check of the program's own finds it. */
void canary_remove(void);
