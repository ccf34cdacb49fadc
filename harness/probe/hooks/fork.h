/* Follows the program into the children that it makes with fork(). */
#pragma once

void fork_prepare(void);
