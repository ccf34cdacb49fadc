/* Runs the leak check into a file of its own. */
#include "probe.h"

enum {
  STACK_CAP =
      5000, /* the runtime drops further stacks before it applies any rule */
  MAX_ROUNDS = 64,
};

static uint64_t suppressed_objects; /* the runtime's table is cumulative too */
static _Atomic pid_t checking_thread;
static _Atomic int check_fd = -1;
static _Atomic bool has_scanned; /* in an earlier round of the present check */

struct rule_table read_rule_table(const char *path) {
  struct rule_table table = {0, 0};
  struct mapped_file file = map_file(path);
  const char *line = find_text(file.start, file.end, "\nSuppressions used:\n");
  for (const char *end;
       line && (end = find_text(line + 1, file.end, "\n")) && line[1] != '-';
       line = end) {
    table.suppressed_objects += read_number(line + 1);
    if (find_text(line, end + 1, " ^hrn_q7_cnry$\n"))
      table.canary_blocks = read_number(line + 1);
  }
  unmap_file(file);
  return table;
}

int open_check_log(const char *path) {
  int opened = create_log(path);
  if (opened < 0 || opened > STDERR_FILENO)
    return opened;
  /* The runtime would take 1 or 2 for the standard streams. */
  int fd = (int)syscall(SYS_fcntl, opened, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  close_file(opened);
  return fd;
}

static bool run_round(struct rule_table *round) {
  char buffer[LOG_PATH_MAX];
  struct text path = TEXT_IN(buffer);
  unique_log_path(&path, "leak-check");
  int fd = open_check_log(buffer);
  if (fd < 0)
    return false;

  record("checking", base_name(buffer));
  logs_divert(fd);
  check_fd = fd;
  wipe_stack();
  wipe_vector_registers();
  bool found_leaks = runtime.check_leaks();
  has_scanned = true;
  check_fd = -1;
  logs_restore();
  confirm_check_log(buffer, found_leaks);
  *round = read_rule_table(buffer);
  return true;
}

/* A rule that matches this path matches every allocation below main. */
static void record_main_source(void) {
  static char source[PATH_MAX];
  if (!process.main || !runtime.symbolize)
    return;
  runtime.symbolize((char *)process.main + 1, "%s", source, sizeof source);
  record("main-source", source);
}

/* A later round skips the stacks that an earlier one suppressed, and so gets
 * past the cap. */
static bool run_rounds(bool has_canary, struct rule_table *round) {
  record("canary", has_canary ? "planted" : "proven");
  for (int rounds = 0; rounds < MAX_ROUNDS; rounds++) {
    if (!run_round(round))
      return false;
    uint64_t newly_suppressed = round->suppressed_objects - suppressed_objects;
    suppressed_objects = round->suppressed_objects;
    if (newly_suppressed < STACK_CAP)
      return true;
  }
  record("capped", "");
  return true;
}

static void check_until_complete(bool is_at_ease) {
  struct rule_table table;
  if (*runtime_built_in_rules())
    record("built-in-rules", runtime_built_in_rules());
  if (!runtime_owns_malloc())
    record("not-intercepted", "");
  threads_keep_inherited_stacks();
  modules_map_globals();

  bool canary_comes_after = is_at_ease && canary_is_cheaper_in_copy();
  if (!run_rounds(!canary_comes_after && canary_plant_if_due(), &table))
    return;
  if (canary_comes_after) {
    canary_prove_in_copy();
    /* Where the copy proved nothing, a check with a canary in it tells why. */
    if (canary_plant_if_due() && !run_rounds(true, &table))
      return;
  }
  if (table.suppressed_objects > table.canary_blocks)
    record_main_source();
  if (table.canary_blocks)
    canary_was_seen();
  record("checked", "");
}

/* `is_at_ease`: this is the thread that is leaving, with room on its stack, and
 * in no handler. */
void check_leaks(bool is_at_ease) {
  checking_thread = current_tid();
  check_until_complete(is_at_ease);
  checking_thread = 0;
  has_scanned = false;
}

/* One round, in a copy of the process that is about to end. */
void check_off_the_record(int fd) {
  checking_thread = current_tid();
  if (runtime.set_death_callback)
    runtime.set_death_callback(NULL);
  modules_map_globals();
  runtime.set_report_fd((void *)(intptr_t)fd);
  wipe_vector_registers();
  runtime.check_leaks();
}

bool this_thread_is_checking(void) {
  return checking_thread && checking_thread == current_tid();
}

/* fork() would have reset this, so the runtime made this process, with a system
 * call of its own. */
bool is_child_of_check(void) {
  return checking_thread && current_pid() != process.pid &&
         current_pid() != process.copy_pid;
}

/* The runtime's first line comes once it holds the allocator's locks. */
bool check_has_stopped_the_world(void) {
  return has_scanned ||
         (check_fd >= 0 && syscall(SYS_lseek, check_fd, 0L, SEEK_END) > 0);
}

void check_reset_after_fork(void) { checking_thread = 0; }
