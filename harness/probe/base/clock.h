/* Time, through raw system calls. */
#pragma once

#include "base/compiler.h"

#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
  NANOSECONDS_PER_MILLISECOND = 1000000,
  NANOSECONDS_PER_SECOND = 1000000000,
};

static inline uint64_t monotonic_nanoseconds(void) {
  struct timespec now = {0, 0};
  syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &now);
  return (uint64_t)now.tv_sec * NANOSECONDS_PER_SECOND + (uint64_t)now.tv_nsec;
}

/* A signal may cut the sleep short. */
IN_CALLERS_FRAME void sleep_one_millisecond(void) {
  struct timespec duration = {0, NANOSECONDS_PER_MILLISECOND};
  syscall(SYS_nanosleep, &duration, NULL);
}
