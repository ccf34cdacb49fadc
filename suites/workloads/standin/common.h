/* What the stand-in and its attacher share. */
#ifndef WORKLOADS_STANDIN_COMMON_H
#define WORKLOADS_STANDIN_COMMON_H

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define ATTACH_THREAD_NAME "rocp-bg-attach"

static inline bool is_switched_on(const char *variable) {
  const char *value = getenv(variable);
  return value && !strcmp(value, "1");
}

enum severity { WARNING = 'W', ERROR = 'E', FATAL = 'F' };

/* Prints a line in the format of glog, which the SDK uses. FATAL aborts. */
#define LOG(severity, ...) log_line(severity, __FILE__, __LINE__, __VA_ARGS__)

__attribute__((format(printf, 4, 5))) static inline void
log_line(enum severity severity, const char *path, int line, const char *format,
         ...) {
  char message[4096], date[32];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);

  struct timespec now;
  struct tm calendar;
  clock_gettime(CLOCK_REALTIME, &now);
  strftime(date, sizeof date, "%Y%m%d %T", gmtime_r(&now.tv_sec, &calendar));
  fprintf(stderr, "%c%s.%06ld %5ld %s:%d] %s\n", severity, date,
          now.tv_nsec / 1000, syscall(SYS_gettid), basename(path), line,
          message);
  if (severity == FATAL)
    abort();
}

#endif
