#include "leak/side_check.h"

#include "base/process.h"
#include "leak/modules.h"
#include "leak/runtime.h"
#include "leak/wipe.h"

#include <stdint.h>

void run_side_check(int fd) {
  mark_checking_thread();
  /* The death of this copy is not a death of the program's. */
  if (runtime.set_death_callback) {
    runtime.set_death_callback(NULL);
  }
  modules_map_globals();
  runtime.set_report_fd((void *)(intptr_t)fd);
  wipe_vector_registers();
  runtime.check_leaks();
}
