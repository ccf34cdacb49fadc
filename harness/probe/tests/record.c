/* Tests of base/record.c and base/disk_space.c. */
#include "base/record.h"
#include "base/disk_space.h"
#include "base/process.h"
#include "tests/runner.h"

#include <errno.h>
#include <glob.h>
#include <sys/resource.h>
#include <sys/stat.h>

static bool loss_is_recorded(void) {
  struct stat file;
  EXPECT(stat(EVENTS_FILE, &file) == 0);
  return file.st_mode & S_ISVTX;
}

/* Returns the limit as it was. */
static rlim_t set_limit(int resource, rlim_t value) {
  struct rlimit limit;
  EXPECT(getrlimit(resource, &limit) == 0);
  rlim_t before = limit.rlim_cur;
  limit.rlim_cur = value;
  EXPECT(setrlimit(resource, &limit) == 0);
  return before;
}

TEST(records_are_appended_and_leave_no_trace_in_the_process) {
  activate_probe();
  int free_before = lowest_free_descriptor();
  errno = EDOM;
  record(EVENT_MAIN, "");
  record_for(7, EVENT_SPAWNED, "/a\tb\n");
  EXPECT(errno == EDOM);
  EXPECT(lowest_free_descriptor() == free_before);
  EXPECT_TEXT(file_text(EVENTS_FILE),
              formatted("%d\tmain\t|\n7\tspawned\t/a\tb\n|\n", getpid()));
  EXPECT(!loss_is_recorded());
}

TEST(a_long_detail_is_not_cut) {
  activate_probe();
  const char *rules = formatted("%20000s", "leak:last");
  record_for(7, EVENT_BUILT_IN_RULES, rules);
  EXPECT_TEXT(file_text(EVENTS_FILE),
              formatted("7\tbuilt-in-rules\t%s|\n", rules));
}

TEST(a_copy_records_under_the_pid_of_its_original) {
  activate_probe();
  process.pid = 7;
  process.copy_pid = getpid();
  record(EVENT_CHECKED, "");
  EXPECT_TEXT(file_text(EVENTS_FILE), "7\tchecked\t|\n");
}

TEST(a_process_without_free_descriptors_can_still_record) {
  activate_probe();
  rlim_t before = set_limit(RLIMIT_NOFILE, (rlim_t)lowest_free_descriptor());
  record(EVENT_END, "");
  set_limit(RLIMIT_NOFILE, before);
  EXPECT_TEXT(file_text(EVENTS_FILE), formatted("%d\tend\t|\n", getpid()));
  EXPECT(!loss_is_recorded());
}

TEST(a_record_that_is_cut_short_is_a_loss) {
  activate_probe();
  set_limit(RLIMIT_FSIZE, 4);
  record(EVENT_END, "");
  EXPECT(loss_is_recorded());
}

TEST(a_lack_of_disk_space_is_a_loss) {
  activate_probe();
  confirm_disk_space();
  EXPECT(!loss_is_recorded());
  set_limit(RLIMIT_FSIZE, 100);
  confirm_disk_space();
  EXPECT(loss_is_recorded());
  glob_t left_behind;
  EXPECT(glob(".space*", 0, NULL, &left_behind) == GLOB_NOMATCH);
}
