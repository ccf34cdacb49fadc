#include "base/identity.h"

#include "base/compiler.h"
#include "base/files.h"
#include "base/hash.h"
#include "base/settings.h"
#include "base/text.h"
#include "protocol.h"

#include <errno.h>
#include <sys/syscall.h>

enum { START_TIME_FIELD = 22, MARK_MAX = 64 };
/* The largest of so many is still a pid_t. */
enum { FIRST_ALIAS = LARGEST_PID + 1, ALIASES = 2000000000 };

NOINLINE uint64_t stat_field(int field) {
  char line[1024];
  int fd = open_file("/proc/self/stat", O_RDONLY);
  long length = syscall(SYS_read, fd, line, sizeof line - 1);
  close_file(fd);
  if (length <= 0) {
    return 0;
  }
  line[length] = '\0';

  /* The second field is the name, which may hold blanks and parentheses. */
  const char *rest = line + length;
  while (rest > line && *rest != ')') {
    rest--;
  }
  for (int reached = 2; *rest && reached < field; rest++) {
    reached += *rest == ' ';
  }
  return read_number(rest);
}

/* Makes a link from `pid` to `mark`, and returns whether another process has
 * been quicker. If that cannot be told, the pid has to do. */
static NOINLINE bool is_taken(pid_t pid, const char *mark) {
  char buffer[LOG_PATH_MAX];
  struct text path = TEXT_IN(buffer);
  text_add(&path, settings.folder);
  text_add(&path, "/" PID_CLAIM_PREFIX);
  text_add_number(&path, (uint64_t)pid);
  char holder[MARK_MAX];
  return syscall(SYS_symlinkat, mark, AT_FDCWD, path.data) != 0 &&
         read_link(path.data, holder, sizeof holder) &&
         !same_text(holder, mark);
}

pid_t identity_claim(void) {
  int saved_errno = errno;
  pid_t id = (pid_t)syscall(SYS_getpid);
  char namespace[MARK_MAX / 2];
  if (read_link("/proc/self/ns/pid", namespace, sizeof namespace)) {
    char buffer[MARK_MAX];
    struct text mark = TEXT_IN(buffer);
    text_add(&mark, namespace);
    text_add_number(&mark, stat_field(START_TIME_FIELD));
    if (is_taken(id, mark.data)) {
      uint64_t hash = hash_bytes(EMPTY_HASH, &id, sizeof id);
      id = FIRST_ALIAS + (pid_t)(hash_text(hash, mark.data) % ALIASES);
    }
  }
  errno = saved_errno;
  return id;
}
