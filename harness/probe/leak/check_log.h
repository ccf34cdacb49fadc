/* The file into which one round of a leak check writes. */
#pragma once

#include <stdbool.h>

/* Returns a descriptor that the runtime can write to, or -1. */
int open_check_log(const char *path);

/* Records a loss if a full disk may have cut the log short. */
void confirm_check_log(const char *path, bool found_leaks);
