#include "tests/runner.h"

#include "base/process.h"
#include "base/settings.h"
#include "protocol.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>

enum { MAX_TESTS = 256, TIME_LIMIT_SECONDS = 60 };

struct test {
  const char *name;
  void (*run)(void);
};

static struct test tests[MAX_TESTS];
static size_t test_count;

void register_test(const char *name, void (*run)(void)) {
  EXPECT(test_count < MAX_TESTS);
  tests[test_count++] = (struct test){name, run};
}

void expect(bool holds, const char *condition, const char *file, int line) {
  if (!holds) {
    fprintf(stderr, "%s:%d: expected %s\n", file, line, condition);
    _exit(1);
  }
}

void expect_text(const char *actual, const char *wanted, const char *file,
                 int line) {
  if (!actual || strcmp(actual, wanted) != 0) {
    fprintf(stderr, "%s:%d: expected \"%s\", but got \"%s\"\n", file, line,
            wanted, actual ? actual : "(null)");
    _exit(1);
  }
}

void write_file(const char *path, const char *bytes, size_t length) {
  FILE *file = fopen(path, "w");
  EXPECT(file);
  EXPECT(fwrite(bytes, 1, length, file) == length);
  EXPECT(fclose(file) == 0);
}

const char *file_text(const char *path) {
  static char text[65536];
  FILE *file = fopen(path, "r");
  EXPECT(file);
  size_t length = fread(text, 1, sizeof text - 1, file);
  fclose(file);
  for (size_t i = 0; i < length; i++) {
    if (text[i] == '\0') {
      text[i] = '|';
    }
  }
  text[length] = '\0';
  return text;
}

char *formatted(const char *format, ...) {
  char *text;
  va_list arguments;
  va_start(arguments, format);
  EXPECT(vasprintf(&text, format, arguments) >= 0);
  va_end(arguments);
  return text;
}

void activate_probe(void) {
  WRITE_FILE(SETTINGS_FILE, "folder=.\0");
  WRITE_FILE(EVENTS_FILE, "");
  char *envp[] = {SETTINGS_VARIABLE "=.", NULL};
  settings_load(envp);
  EXPECT(settings.active);
  process.pid = getpid();
}

int lowest_free_descriptor(void) {
  int fd = open(".", O_PATH);
  close(fd);
  return fd;
}

static bool passes(const struct test *test) {
  pid_t child = fork();
  EXPECT(child >= 0);
  if (child == 0) {
    alarm(TIME_LIMIT_SECONDS);
    EXPECT(mkdir(test->name, 0700) == 0 && chdir(test->name) == 0);
    test->run();
    _exit(0);
  }
  int status;
  return waitpid(child, &status, 0) == child && status == 0;
}

int main(void) {
  EXPECT(test_count > 0);
  int failures = 0;
  for (size_t i = 0; i < test_count; i++) {
    if (!passes(&tests[i])) {
      fprintf(stderr, "FAILED: %s\n", tests[i].name);
      failures++;
    }
  }
  printf("%d of %zu tests failed\n", failures, test_count);
  return failures ? 1 : 0;
}
