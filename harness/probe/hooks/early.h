/* Gets the probe started before every constructor, where it cannot have the
 * first one.
 *
 * The loader honours `-z initfirst` for one library only, and before glibc 2.34
 * libpthread takes that place. But the loader calls the resolvers of indirect
 * functions while it relocates, which is earlier still. libc is relocated by
 * then. The program and a preloaded runtime are not, so nothing in them may be
 * called. */
#pragma once

#include <stdbool.h>

struct arguments {
  char **argv;
  char **envp;
};

/* Whether another library asks for the first constructor too. */
bool first_place_is_contested(void);

/* Finds what the loader will pass to the constructors. Returns false if that
 * cannot be known yet. */
bool find_arguments_early(struct arguments *found);
