/* Lets C++ throw in a process that began without a C++ library.
 *
 * ASan looks for the functions that it intercepts only as it starts. If it
 * finds no __cxa_throw then, it dies when a library that is loaded later
 * throws. So it is given one that looks the real one up at each call. */
#pragma once

/* Returns the stand-in for `name` if ASan is asking for such a function, and
 * otherwise null. `caller` is the address from which dlsym was called. */
void *late_thrower_for(const char *name, const void *caller);
