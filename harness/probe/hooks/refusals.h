/* Hooks the first call that a symbolizer needs: `open` for gcc's, which reads
 * the modules itself, and `pipe` for clang's, which is another process.
 * leak/symbolizer.h says when they fail, and why. */
#pragma once

void refusals_prepare(void);
