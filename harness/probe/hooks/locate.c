#include "hooks/locate.h"

#include "base/environment.h"
#include "base/files.h"
#include "base/text.h"
#include "hooks/sandbox.h"

/* Lets the kernel resolve links and relative paths. Returns false if `path`
 * cannot be executed. */
static bool resolve(const char *path, char program[PATH_MAX]) {
  if (!file_allows(path, X_OK)) {
    return false;
  }
  int fd = open_file(path, O_PATH);
  char link[DESCRIPTOR_PATH_MAX];
  descriptor_path(fd, link);
  if (file_allows(link, F_OK)) {
    read_link(link, program, PATH_MAX);
  } else if (path != program) {
    /* Without /proc the path stays as it was given. */
    struct text unresolved = text_in(program, PATH_MAX);
    text_add(&unresolved, path);
  }
  close_file(fd);
  return true;
}

/* Returns the length of the first folder in a list such as PATH. */
static size_t folder_length(const char *folders) {
  size_t length = 0;
  while (folders[length] && folders[length] != ':') {
    length++;
  }
  return length;
}

/* Each candidate is built in `program`, since the stack may be a small one. */
static bool search_path(const char *file, char program[PATH_MAX]) {
  const char *folders = environment_get(environ, "PATH");
  if (!folders) {
    folders = "/bin:/usr/bin";
  }
  for (;;) {
    size_t length = folder_length(folders);
    struct text candidate = text_in(program, PATH_MAX);
    /* An empty entry stands for the working directory. */
    if (length) {
      text_add_slice(&candidate, folders, length);
      text_add(&candidate, "/");
    }
    text_add(&candidate, file);
    if (resolve(candidate.data, program)) {
      return true;
    }
    if (!folders[length]) {
      return false;
    }
    folders += length + 1;
  }
}

bool locate_program(const char *file, enum lookup lookup,
                    char program[PATH_MAX]) {
  if (!probe_follows_programs() || !file) {
    return false;
  }
  if (lookup == AS_GIVEN || has_slash(file)) {
    return resolve(file, program);
  }
  return search_path(file, program);
}
