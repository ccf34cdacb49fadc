/* The canary is a planted leak with a rule of its own, and shows that a check
 * could have seen a leak. It needs the symbolizer, so it is planted only until
 * a setup is proven, and wherever that proof may not hold. */
#pragma once

#include <stdbool.h>

/* Plants the canary unless it is needless. Returns whether there is one now. */
bool canary_plant_if_due(void);

/* Tells other processes with the same setup that they need no canary. */
void canary_publish_proof(void);

/* Whether a canary is due, and canary_prove_in_copy is the faster way. */
bool canary_is_cheaper_in_copy(void);

/* Plants the canary in a copy of the process, and publishes the proof if its
 * rule gets it. This is for after the real check, which has read the debug info
 * already if the program has leaks of its own. */
void canary_prove_in_copy(void);
