/* The errors that a trial plants, and its test of an allocator. All of these
 * spoil the process, so they are for a copy of it. Each returns false if the
 * runtime lacks the means. */
#pragma once

#include <link.h>
#include <stdbool.h>

/* UBSan's reports name this as their source file. */
#define PLANTED_FILE "harness-canary"

/* Sets a limit of the copy's, such as RLIMIT_CORE, to zero. */
void forbid(int resource);

bool plant_use_after_free(void);
bool plant_data_race(void);
bool plant_undefined_behavior(void);

/* Returns the module whose UBSan handlers the program calls, or null. */
const struct link_map *ubsan_module(void);

enum allocator { MALLOC, OPERATOR_NEW };

/* Returns the module that defines the allocator for the program, or null. */
const struct link_map *allocator_module(enum allocator allocator);

/* Finds out whether each block of `allocator` is, or lies in, one of its own
 * from the runtime. */
bool try_allocator(enum allocator allocator, bool *is_served_by_runtime);
