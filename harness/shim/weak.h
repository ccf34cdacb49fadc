/* A program may test a weak reference to learn whether HIP is there. The loader
 * binds that to the shim's wrapper, so it would always seem to be. */
#pragma once

/* Makes the weak references null that nothing but the shim satisfies. */
void clear_weak_references(void);
