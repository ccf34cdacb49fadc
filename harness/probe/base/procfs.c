#include "base/procfs.h"

#include "base/compiler.h"
#include "base/files.h"
#include "base/text.h"

#include <sys/syscall.h>

/* The "START-END r" that opens a line of the maps file, as far as it is read.
 */
struct maps_line {
  enum { IN_START, IN_END, AT_PERMISSIONS, IN_REST } position;
  struct address_range range;
  bool is_readable;
};

struct mappings {
  size_t capacity;
  size_t count;
  struct address_range ranges[];
};

static uintptr_t with_hex_digit(uintptr_t number, char digit) {
  int value = is_digit(digit) ? digit - '0' : digit - 'a' + 10;
  return number * 16 + (uintptr_t)value;
}

static void read_maps_character(struct maps_line *line, char character) {
  if (line->position == IN_REST) {
    return;
  }
  if (line->position == AT_PERMISSIONS) {
    line->is_readable = character == 'r';
    line->position++;
  } else if (character == '-' || character == ' ') {
    line->position++;
  } else if (line->position == IN_START) {
    line->range.start = with_hex_digit(line->range.start, character);
  } else {
    line->range.end = with_hex_digit(line->range.end, character);
  }
}

/* It returns false when it has seen enough. */
typedef bool mapping_visitor(const struct maps_line *line, void *data);

IN_CALLERS_FRAME void visit_mappings(mapping_visitor *visit, void *data) {
  int fd = open_file("/proc/self/maps", O_RDONLY);
  if (fd < 0) {
    return;
  }
  struct maps_line line = {.position = IN_START};
  char chunk[512];
  bool goes_on = true;
  while (goes_on) {
    long length = syscall(SYS_read, fd, chunk, sizeof chunk);
    goes_on = length > 0;
    for (long i = 0; goes_on && i < length; i++) {
      if (chunk[i] != '\n') {
        read_maps_character(&line, chunk[i]);
        continue;
      }
      goes_on = visit(&line, data);
      line = (struct maps_line){.position = IN_START};
    }
  }
  close_file(fd);
}

struct search {
  uintptr_t address;
  struct address_range found;
};

static bool try_mapping(const struct maps_line *line, void *data) {
  struct search *search = data;
  if (line->range.start <= search->address &&
      search->address < line->range.end) {
    search->found = line->range;
  }
  return !search->found.end;
}

struct address_range mapping_around(uintptr_t address) {
  struct search search = {address, {0, 0}};
  visit_mappings(try_mapping, &search);
  return search.found;
}

static bool count_mapping(const struct maps_line *line, void *count) {
  (void)line;
  ++*(size_t *)count;
  return true;
}

static bool add_mapping(const struct maps_line *line, void *data) {
  struct mappings *mappings = data;
  if (line->is_readable) {
    mappings->ranges[mappings->count++] = line->range;
  }
  return mappings->count < mappings->capacity;
}

static size_t bytes_for_mappings(size_t capacity) {
  return sizeof(struct mappings) + capacity * sizeof(struct address_range);
}

struct mappings *mappings_read(void) {
  /* The list is a mapping itself, and other threads may add some meanwhile. */
  enum { SPARE_ENTRIES = 1024 };
  size_t capacity = SPARE_ENTRIES;
  visit_mappings(count_mapping, &capacity);
  struct mappings *mappings = map_memory(bytes_for_mappings(capacity));
  if (mappings) {
    mappings->capacity = capacity;
    visit_mappings(add_mapping, mappings);
  }
  return mappings;
}

struct address_range mappings_find(const struct mappings *mappings,
                                   uintptr_t address) {
  size_t low = 0;
  size_t high = mappings ? mappings->count : 0;
  while (low < high) {
    size_t middle = low + (high - low) / 2;
    if (address < mappings->ranges[middle].start) {
      high = middle;
    } else if (address >= mappings->ranges[middle].end) {
      low = middle + 1;
    } else {
      return mappings->ranges[middle];
    }
  }
  return (struct address_range){0, 0};
}

void mappings_free(struct mappings *mappings) {
  if (mappings) {
    syscall(SYS_munmap, mappings, bytes_for_mappings(mappings->capacity));
  }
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
