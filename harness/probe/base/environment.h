/* Reads an environment. getenv cannot: the probe runs before libc has set up
 * `environ`, and it also reads the environments that are passed to exec. */
#pragma once

/* Returns the value in a `NAME=VALUE` entry, or null if it has another name. */
const char *entry_value(const char *entry, const char *name);

/* Returns the first value of `name`, or null. `envp` may be null. */
const char *environment_get(char *const *envp, const char *name);
