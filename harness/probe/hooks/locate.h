/* Finds the program that an exec or a spawn is going to start. */
#pragma once

#include <limits.h>
#include <stdbool.h>

enum lookup {
  /* The name is a path, as for execve. */
  AS_GIVEN,
  /* A name without a slash is searched for, as by execvp. */
  ALONG_PATH,
};

/* Stores the program's real path. Returns false if there is no such program, or
 * if the probe is not active. */
bool locate_program(const char *file, enum lookup lookup,
                    char program[PATH_MAX]);
