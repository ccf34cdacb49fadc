/* Hooks the start and the end of the program's threads. */
#pragma once

void pthreads_prepare(void);
