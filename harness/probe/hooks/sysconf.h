/* Hooks sysconf, to make a symbolizer start faster.
 *
 * Before clang's runtimes start one, they close every descriptor up to the
 * limit, with one call each. In a container that is often a million. */
#pragma once

void sysconf_prepare(void);
