/* Tells the programs that a test only uses from those that it tests. The lists
 * come with the settings, from toolchain/programs.rs. */
#pragma once

#include <stdbool.h>

/* Whether `path` is an installed shell or interpreter. */
bool is_interpreter(const char *path);

/* Whether `path` is a program that a test uses but does not test. */
bool is_utility(const char *path);
