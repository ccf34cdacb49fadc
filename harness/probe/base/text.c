#include "base/text.h"

struct text text_in(char *buffer, size_t capacity) {
  buffer[0] = '\0';
  return (struct text){.data = buffer, .length = 0, .capacity = capacity};
}

void text_add_slice(struct text *text, const char *more, size_t length) {
  for (size_t i = 0; i < length && text->length + 1 < text->capacity; i++) {
    text->data[text->length++] = more[i];
  }
  text->data[text->length] = '\0';
}

void text_add(struct text *text, const char *more) {
  text_add_slice(text, more, length_of(more));
}

void text_add_number(struct text *text, uint64_t number) {
  enum { MAX_DIGITS = 20 };
  char digits[MAX_DIGITS];
  size_t first = MAX_DIGITS;
  do {
    digits[--first] = (char)('0' + number % 10);
    number /= 10;
  } while (number);
  text_add_slice(text, digits + first, MAX_DIGITS - first);
}

size_t length_of(const char *string) {
  size_t length = 0;
  while (string[length]) {
    length++;
  }
  return length;
}

const char *after_prefix(const char *string, const char *prefix) {
  for (; *prefix; prefix++, string++) {
    if (*string != *prefix) {
      return NULL;
    }
  }
  return string;
}

bool same_text(const char *left, const char *right) {
  const char *rest = after_prefix(left, right);
  return rest && !*rest;
}

bool ends_with(const char *string, const char *suffix) {
  size_t length = length_of(string);
  size_t suffix_length = length_of(suffix);
  return length >= suffix_length &&
         same_text(string + length - suffix_length, suffix);
}

const char *find_text(const char *start, const char *end, const char *needle) {
  size_t length = length_of(needle);
  for (; (size_t)(end - start) >= length; start++) {
    if (after_prefix(start, needle)) {
      return start;
    }
  }
  return NULL;
}

const char *base_name(const char *path) {
  const char *name = path;
  for (; *path; path++) {
    if (*path == '/') {
      name = path + 1;
    }
  }
  return name;
}

uint64_t read_number(const char *digits) {
  while (*digits == ' ') {
    digits++;
  }
  uint64_t number = 0;
  for (; is_digit(*digits); digits++) {
    number = number * 10 + (uint64_t)(*digits - '0');
  }
  return number;
}
