/* Tests of base/copies.c and base/process.c. */
#include "base/copies.h"
#include "base/process.h"
#include "tests/runner.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>

static volatile sig_atomic_t was_noticed;

static void notice_fork(void) { was_noticed = true; }

static void notice_signal(int number) {
  (void)number;
  was_noticed = true;
}

static bool take_flag(void *argument) {
  bool *flag = argument;
  bool was_set = *flag;
  *flag = false;
  return was_set;
}

static bool hang(void *unused) {
  (void)unused;
  sleep(100);
  return true;
}

static bool die(void *unused) {
  (void)unused;
  kill(current_pid(), SIGKILL);
  return true;
}

static bool tell_if_child_of_check(void *unused) {
  (void)unused;
  return is_child_of_check() && !in_own_process();
}

static bool has_no_children(void) {
  return waitpid(-1, NULL, __WALL | WNOHANG) == -1 && errno == ECHILD;
}

TEST(a_copy_gives_its_result_and_changes_nothing) {
  bool flag = true;
  EXPECT(run_in_copy(take_flag, &flag, NO_TIME_LIMIT));
  EXPECT(run_in_copy(take_flag, &flag, 30000));
  flag = false;
  EXPECT(!run_in_copy(take_flag, &flag, NO_TIME_LIMIT));
  EXPECT(has_no_children());
}

TEST(a_copy_that_dies_or_hangs_has_failed) {
  EXPECT(!run_in_copy(die, NULL, NO_TIME_LIMIT));
  EXPECT(!run_in_copy(hang, NULL, 20));
  EXPECT(has_no_children());
}

TEST(the_program_does_not_notice_a_copy) {
  pthread_atfork(notice_fork, NULL, NULL);
  signal(SIGCHLD, notice_signal);
  bool flag = true;
  EXPECT(run_in_copy(take_flag, &flag, NO_TIME_LIMIT));
  EXPECT(!was_noticed);
}

TEST(only_a_child_that_is_made_during_a_check_belongs_to_it) {
  activate_probe();
  EXPECT(!run_in_copy(tell_if_child_of_check, NULL, NO_TIME_LIMIT));
  mark_checking_thread();
  EXPECT(this_thread_is_checking() && !is_child_of_check());
  EXPECT(run_in_copy(tell_if_child_of_check, NULL, NO_TIME_LIMIT));
  clear_checking_thread();
  EXPECT(!this_thread_is_checking());
}
