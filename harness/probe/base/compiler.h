/* Attributes that decide what the library exports and how its frames look. */
#pragma once

/* Makes a function visible to the loader. Everything else is hidden. */
#define EXPORT __attribute__((visibility("default")))

/* Gives a function a frame of its own, usually to keep a large buffer out of
 * its caller's. */
#define NOINLINE __attribute__((noinline))

/* Marks a helper that must share its caller's frame. A further frame would lie
 * over dead ones, and its unused slots would show their stale pointers to the
 * leak check. */
#define IN_CALLERS_FRAME static inline __attribute__((always_inline))

#define COUNT(array) (sizeof(array) / sizeof *(array))
