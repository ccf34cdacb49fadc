/* Unit tests for base/, which harness/tests/probe.rs compiles and runs. Each
 * test runs in a process and an empty working directory of its own, so it may
 * change globals, limits and signals without undoing that. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Defines a test. The body follows in braces. */
#define TEST(name)                                                             \
  static void name(void);                                                      \
  __attribute__((constructor)) static void register_##name(void) {             \
    register_test(#name, name);                                                \
  }                                                                            \
  static void name(void)

/* These end the test with a message unless their condition holds. */
#define EXPECT(condition) expect((condition), #condition, __FILE__, __LINE__)
#define EXPECT_TEXT(actual, wanted)                                            \
  expect_text((actual), (wanted), __FILE__, __LINE__)

/* Writes a string literal, which may hold NULs, to a file. */
#define WRITE_FILE(path, literal) write_file(path, literal, sizeof(literal) - 1)

void register_test(const char *name, void (*run)(void));
void expect(bool holds, const char *condition, const char *file, int line);
void expect_text(const char *actual, const char *wanted, const char *file,
                 int line);
void write_file(const char *path, const char *bytes, size_t length);

/* Returns a small file's content, with `|` in place of each NUL. The next call
 * overwrites it. */
const char *file_text(const char *path);

/* Like sprintf, into memory that is never freed. */
__attribute__((format(printf, 1, 2))) char *formatted(const char *format, ...);

/* Makes the working directory the log folder, with an empty event file. */
void activate_probe(void);

/* Returns the number that the next new descriptor will have. */
int lowest_free_descriptor(void);
