/* String handling that no sanitizer intercepts, and that never allocates. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A string that grows inside a fixed buffer. It always ends in a NUL, and what
 * does not fit is dropped. */
struct text {
  char *data;
  size_t length;
  size_t capacity;
};

/* Starts an empty string in the array `buffer`. */
#define TEXT_IN(buffer) text_in(buffer, sizeof(buffer))
struct text text_in(char *buffer, size_t capacity);

void text_add(struct text *text, const char *more);
void text_add_slice(struct text *text, const char *more, size_t length);
void text_add_number(struct text *text, uint64_t number);

size_t length_of(const char *string);
bool same_text(const char *left, const char *right);
bool ends_with(const char *string, const char *suffix);

/* Returns what follows `prefix`, or null if `string` does not start with it. */
const char *after_prefix(const char *string, const char *prefix);

/* Returns the first `needle` that lies wholly before `end`, or null. */
const char *find_text(const char *start, const char *end, const char *needle);

/* Returns what follows the last slash, or all of a path that has none. */
const char *base_name(const char *path);

/* Reads the decimal digits after any leading spaces. No digits give 0. */
uint64_t read_number(const char *digits);

static inline bool is_digit(char character) {
  return character >= '0' && character <= '9';
}

static inline bool has_slash(const char *path) {
  return base_name(path) != path;
}
