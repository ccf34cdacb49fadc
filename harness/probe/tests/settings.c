/* Tests of base/settings.c, base/environment.c and base/programs.c. */
#include "base/settings.h"
#include "base/environment.h"
#include "base/programs.h"
#include "protocol.h"
#include "tests/runner.h"

static void load_from_working_directory(void) {
  char *envp[] = {"OTHER=1", SETTINGS_VARIABLE "=.", NULL};
  settings_load(envp);
}

TEST(a_variable_is_found_by_its_whole_name) {
  char *envp[] = {"PATHS=a", "PATH", "PATH=b=c", "PATH=d", NULL};
  EXPECT_TEXT(environment_get(envp, "PATH"), "b=c");
  EXPECT(!environment_get(envp, "PAT"));
  EXPECT(!environment_get(NULL, "PATH"));
}

TEST(settings_are_read_by_key) {
  WRITE_FILE(SETTINGS_FILE, "real_folder=/real\0"
                            "folder=/a=b\n\0"
                            "checkpoint_socket=/socket\0"
                            "check_leaks=1\0"
                            "prove_leak_check=0\0"
                            "stop_signal=15\0"
                            "whole.LSAN_OPTIONS=a=1:b=2\0"
                            "forced.LSAN_OPTIONS=b=2\0");
  load_from_working_directory();
  EXPECT(settings.active);
  EXPECT_TEXT(settings.folder, "/a=b\n");
  EXPECT_TEXT(settings.real_folder, "/real");
  EXPECT_TEXT(settings.checkpoint_socket, "/socket");
  EXPECT(settings.check_leaks && !settings.prove_leak_check);
  EXPECT(settings.stop_signal == 15);
  EXPECT_TEXT(option_variables[1], "LSAN_OPTIONS");
  EXPECT_TEXT(settings.whole_options[1], "a=1:b=2");
  EXPECT_TEXT(settings.forced_options[1], "b=2");
}

TEST(a_setting_that_is_absent_is_empty) {
  activate_probe();
  EXPECT_TEXT(settings.runtime, "");
  EXPECT_TEXT(settings.forced_options[0], "");
  EXPECT(!settings.coverage && settings.stop_signal == 0);
}

TEST(without_a_whole_settings_file_the_probe_is_off) {
  settings_load(NULL);
  load_from_working_directory();
  WRITE_FILE(SETTINGS_FILE, "");
  load_from_working_directory();
  WRITE_FILE(SETTINGS_FILE, "folder=.\0library=/cut/sho");
  load_from_working_directory();
  EXPECT(!settings.active);
}

TEST(utilities_are_told_by_their_folder_or_their_installed_name) {
  settings.subject = "/usr/bin/subject";
  settings.system_folders = "/bin/:/usr/bin/:";
  settings.interpreters = "sh:python:";
  settings.utilities = "mpirun:";
  EXPECT(is_utility("/usr/bin/anything"));
  EXPECT(is_utility("/opt/libexec/mpirun-4"));
  EXPECT(is_utility("/opt/bin/sh"));
  EXPECT(is_interpreter("/opt/bin/python3.11"));
  EXPECT(!is_interpreter("/opt/bin/mpirun"));
  EXPECT(!is_utility("/usr/bin/subject"));
  EXPECT(is_interpreter("/opt/bin/python3.13t"));
  EXPECT(!is_utility("/opt/bin/shader"));
  EXPECT(!is_utility("/opt/bin/sh4-sim"));
  EXPECT(!is_utility("/opt/bin/sh2d"));
  EXPECT(!is_utility("/opt/bin/sh1."));
  EXPECT(!is_utility("/build/mpirun"));
}
