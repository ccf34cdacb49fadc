/* The file into which one round of a leak check writes, and what the probe
 * reads back from it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* What the runtime's table of used rules says. It is cumulative over all the
 * checks of a process. */
struct rule_table {
  /* This counts the objects of all rules, the canary's included. */
  uint64_t suppressed_objects;
  uint64_t canary_blocks;
};

/* Returns a descriptor that the runtime can write to, or -1. */
int open_check_log(const char *path);

/* Records a loss if a full disk may have cut the log short. */
void confirm_check_log(const char *path, bool found_leaks);

struct rule_table read_rule_table(const char *path);
