/* Reads /proc: see process.h. */
#define _GNU_SOURCE
#include "process.h"

#include <elf.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

static FILE *open_proc(pid_t process, const char *name) {
  char path[64];
  snprintf(path, sizeof path, "/proc/%d/%s", process, name);
  return fopen(path, "r");
}

/* Lists the file of this name for each of the process's threads. */
static glob_t thread_files(pid_t process, const char *name) {
  char pattern[64];
  glob_t files = {0};
  snprintf(pattern, sizeof pattern, "/proc/%d/task/*/%s", process, name);
  glob(pattern, 0, NULL, &files);
  return files;
}

pid_t find_thread(pid_t process, const char *name) {
  glob_t files = thread_files(process, "comm");
  pid_t thread = 0;
  for (size_t i = 0; i < files.gl_pathc && !thread; i++) {
    FILE *file = fopen(files.gl_pathv[i], "r");
    if (!file)
      continue;
    char found[32];
    if (fscanf(file, "%31[^\n]", found) == 1 && !strcmp(found, name))
      sscanf(files.gl_pathv[i], "/proc/%*d/task/%d", &thread);
    fclose(file);
  }
  globfree(&files);
  return thread;
}

size_t find_children(pid_t process, pid_t *children, size_t capacity) {
  glob_t files = thread_files(process, "children");
  size_t count = 0;
  for (size_t i = 0; i < files.gl_pathc; i++) {
    FILE *file = fopen(files.gl_pathv[i], "r");
    if (!file)
      continue;
    while (count < capacity && fscanf(file, "%d", &children[count]) == 1)
      count++;
    fclose(file);
  }
  globfree(&files);
  return count;
}

bool is_asleep(pid_t thread) {
  FILE *file = open_proc(thread, "status");
  if (!file)
    return false;
  char line[256], state = '?';
  while (state == '?' && fgets(line, sizeof line, file))
    sscanf(line, "State: %c", &state);
  fclose(file);
  return state == 'S';
}

uintptr_t find_entry_point(pid_t process) {
  FILE *file = open_proc(process, "auxv");
  if (!file)
    return 0;
  uintptr_t entry_point = 0;
  Elf64_auxv_t item;
  while (fread(&item, sizeof item, 1, file))
    if (item.a_type == AT_ENTRY)
      entry_point = item.a_un.a_val;
  fclose(file);
  return entry_point;
}

static bool read_at(FILE *file, size_t offset, void *into, size_t size) {
  return !fseek(file, (long)offset, SEEK_SET) && fread(into, size, 1, file);
}

static bool read_section(FILE *elf, size_t index, Elf64_Shdr *section) {
  Elf64_Ehdr header;
  return read_at(elf, 0, &header, sizeof header) && index < header.e_shnum &&
         read_at(elf, header.e_shoff + index * sizeof *section, section,
                 sizeof *section);
}

/* Returns a dynamic symbol's distance from the start of its library. */
static uintptr_t find_symbol(FILE *elf, const char *name) {
  Elf64_Shdr symbols = {0}, names;
  for (size_t i = 0; symbols.sh_type != SHT_DYNSYM; i++)
    if (!read_section(elf, i, &symbols))
      return 0;
  if (!read_section(elf, symbols.sh_link, &names))
    return 0;

  const size_t size = strlen(name) + 1;
  char found[size];
  Elf64_Sym symbol;
  for (size_t at = 0; at < symbols.sh_size; at += sizeof symbol)
    if (read_at(elf, symbols.sh_offset + at, &symbol, sizeof symbol) &&
        read_at(elf, names.sh_offset + symbol.st_name, found, size) &&
        !memcmp(found, name, size))
      return symbol.st_value;
  return 0;
}

struct mapping {
  uintptr_t start, file_offset;
  char path[PATH_MAX];
};

static bool find_lowest_mapping(pid_t process, const char *library,
                                struct mapping *mapping) {
  FILE *maps = open_proc(process, "maps");
  if (!maps)
    return false;
  char line[PATH_MAX];
  bool is_found = false;
  while (!is_found && fgets(line, sizeof line, maps))
    is_found = sscanf(line, "%lx-%*x %*s %lx %*s %*s %[^\n]", &mapping->start,
                      &mapping->file_offset, mapping->path) == 3 &&
               !strcmp(basename(mapping->path), library);
  fclose(maps);
  return is_found;
}

uintptr_t find_function(pid_t process, const char *library, const char *name) {
  /* Like the real attacher, this takes the lowest mapping for the library's
   * start. It fails once a symbolizer has mapped a part of the file below. */
  struct mapping lowest;
  if (!find_lowest_mapping(process, library, &lowest) || lowest.file_offset)
    return 0;
  FILE *elf = fopen(lowest.path, "r");
  if (!elf)
    return 0;
  const uintptr_t offset = find_symbol(elf, name);
  fclose(elf);
  return offset ? lowest.start + offset : 0;
}
