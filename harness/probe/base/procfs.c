#include "base/procfs.h"

#include "base/compiler.h"
#include "base/files.h"
#include "base/text.h"

#include <sys/syscall.h>

/* The "START-END " that opens a line of the maps file, as far as it is read. */
struct maps_line {
  enum { IN_START, IN_END, PAST_RANGE } position;
  struct address_range range;
};

static uintptr_t with_hex_digit(uintptr_t number, char digit) {
  int value = is_digit(digit) ? digit - '0' : digit - 'a' + 10;
  return number * 16 + (uintptr_t)value;
}

static void read_maps_character(struct maps_line *line, char character) {
  if (line->position == PAST_RANGE) {
    return;
  }
  if (character == '-' || character == ' ') {
    line->position++;
  } else if (line->position == IN_START) {
    line->range.start = with_hex_digit(line->range.start, character);
  } else {
    line->range.end = with_hex_digit(line->range.end, character);
  }
}

struct address_range mapping_around(uintptr_t address) {
  struct address_range found = {0, 0};
  int fd = open_file("/proc/self/maps", O_RDONLY);
  if (fd < 0) {
    return found;
  }
  struct maps_line line = {IN_START, {0, 0}};
  char chunk[512];
  while (!found.end) {
    long length = syscall(SYS_read, fd, chunk, sizeof chunk);
    if (length <= 0) {
      break;
    }
    for (long i = 0; i < length; i++) {
      if (chunk[i] != '\n') {
        read_maps_character(&line, chunk[i]);
        continue;
      }
      if (line.range.start <= address && address < line.range.end) {
        found = line.range;
      }
      line = (struct maps_line){IN_START, {0, 0}};
    }
  }
  close_file(fd);
  return found;
}

NOINLINE uint64_t status_number(const char *field) {
  char label_buffer[32];
  struct text label = TEXT_IN(label_buffer);
  text_add(&label, "\n");
  text_add(&label, field);
  text_add(&label, ":\t");

  char status[2048];
  int fd = open_file("/proc/thread-self/status", O_RDONLY);
  long length = syscall(SYS_read, fd, status, sizeof status - 1);
  close_file(fd);
  if (length <= 0) {
    return 0;
  }
  status[length] = '\0';
  const char *found = find_text(status, status + length, label.data);
  return found ? read_number(found + label.length) : 0;
}

/* Whether a whole line of flags in this part of the smaps file says "do not
 * copy" or "wipe on fork". */
static bool has_withholding_flag(const char *start, const char *end) {
  for (;;) {
    const char *line = find_text(start, end, "VmFlags:");
    const char *line_end = line ? find_text(line, end, "\n") : NULL;
    if (!line_end) {
      return false;
    }
    if (find_text(line, line_end, " dc ") ||
        find_text(line, line_end, " wf ")) {
      return true;
    }
    start = line_end;
  }
}

/* Moves the end of a chunk to its start, so that a line of flags which one read
 * has cut is whole after the next. Returns how many bytes it kept. */
static size_t keep_overlap(char *chunk, size_t length) {
  enum { LONGER_THAN_A_LINE_OF_FLAGS = 200 };
  size_t kept = length;
  if (kept > LONGER_THAN_A_LINE_OF_FLAGS) {
    kept = LONGER_THAN_A_LINE_OF_FLAGS;
  }
  for (size_t i = 0; i < kept; i++) {
    chunk[i] = chunk[length - kept + i];
  }
  return kept;
}

NOINLINE bool withholds_memory_from_copies(void) {
  char chunk[2048];
  size_t kept = 0;
  bool withholds = false;
  int fd = open_file("/proc/self/smaps", O_RDONLY);
  while (!withholds) {
    long length = syscall(SYS_read, fd, chunk + kept, sizeof chunk - kept);
    if (length == 0) {
      break;
    }
    if (length < 0) {
      withholds = true;
      break;
    }
    withholds = has_withholding_flag(chunk, chunk + kept + length);
    kept = keep_overlap(chunk, kept + (size_t)length);
  }
  close_file(fd);
  return withholds;
}
