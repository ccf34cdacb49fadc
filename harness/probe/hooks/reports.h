/* The callbacks through which a runtime says that it is about to report, or to
 * end the process. */
#pragma once

void reports_prepare(void);
