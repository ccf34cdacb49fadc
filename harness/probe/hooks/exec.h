/* Hooks the exec family. Each hook checks the image that is about to vanish,
 * carries the probe over into the next, and records that program, so that one
 * which the probe cannot enter does not go unnoticed. */
#pragma once

void exec_prepare(void);
