#include "hooks/handles.h"

#pragma weak hrn_q8_start
#pragma weak hrn_q8_before_fork
#pragma weak hrn_q8_after_fork
#pragma weak hrn_q8_hand_over
#pragma weak hrn_q8_write_list

void handles_start(char **envp) {
  if (hrn_q8_start) {
    hrn_q8_start(envp);
  }
}

void handles_before_fork(void) {
  if (hrn_q8_before_fork) {
    hrn_q8_before_fork();
  }
}

void handles_after_fork(bool is_child) {
  if (hrn_q8_after_fork) {
    hrn_q8_after_fork(is_child);
  }
}

void handles_hand_over(enum hand_over how) {
  if (hrn_q8_hand_over) {
    hrn_q8_hand_over(how);
  }
}

bool handles_write_list(const char *path) {
  return !hrn_q8_write_list || hrn_q8_write_list(path);
}
