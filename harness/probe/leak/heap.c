#include "leak/heap.h"

#include "base/compiler.h"
#include "base/copies.h"
#include "base/files.h"
#include "base/log_paths.h"
#include "base/process.h"
#include "base/symbols.h"
#include "leak/check_log.h"
#include "leak/flags.h"
#include "leak/print_buffer.h"
#include "leak/runtime.h"
#include "leak/symbolizer.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>

enum {
  /* Each copy gets twice as long as the last to take the runtime's locks. */
  FIRST_PATIENCE_MS = 250,
  MAX_COPIES = 7,
  LISTING_PATIENCE_MS = 120000,
  /* Each round lists up to 5000 stacks. */
  MAX_ROUNDS = 64,
  /* A copy ends with this plus its state. A runtime that dies does not. */
  FIRST_STATUS = 100,
};

struct listing {
  char path[LOG_PATH_MAX];
  int patience_ms;
  bool has_locks;
};

/* Only a copy sets these. */
static int log_fd;
static void *volatile *canarys_holder;

/* The canary hangs from an ignored block. So it is listed only if the pointers
 * were erased, and harness accepts no list without it. */
static NOINLINE bool plant_canary(void) {
  canarys_holder = malloc(sizeof *canarys_holder);
  if (!canarys_holder) {
    return false;
  }
  *canarys_holder = malloc(CANARY_BLOCK_BYTES);
  runtime.ignore_block((const void *)canarys_holder);
  return true;
}

/* Runs the runtime's check, and returns all that the log then holds. That is
 * nothing if a full disk has cut it short, since it then takes no last line. */
static struct mapped_file check_into(const char *path) {
  runtime.check_leaks();
  if (syscall(SYS_write, log_fd, "\n", 1) != 1) {
    return (struct mapped_file){NULL, NULL};
  }
  return map_file(path);
}

/* The log keeps its first bytes, by which the process sees that the copy has
 * got the locks. */
static bool empty_log(void) {
  static const char blank[PRINT_BUFFER_TRIAL_BYTES + 1] = {'\n', '\n', '\n'};
  return syscall(SYS_pwrite64, log_fd, blank, sizeof blank, 0L) ==
             sizeof blank &&
         syscall(SYS_ftruncate, log_fd, sizeof blank) == 0 &&
         syscall(SYS_lseek, log_fd, 0L, SEEK_END) == sizeof blank;
}

/* Reads the digits at `*rest`, and moves past them. */
static uintptr_t take_hexadecimal(const char **rest, const char *end) {
  uintptr_t number = 0;
  for (; *rest < end; (*rest)++) {
    char digit = **rest;
    if (is_digit(digit)) {
      number = number * 16 + (uintptr_t)(digit - '0');
    } else if (digit >= 'a' && digit <= 'f') {
      number = number * 16 + (uintptr_t)(digit - 'a' + 10);
    } else {
      break;
    }
  }
  return number;
}

/* The runtime walks the loader's list in each check. */
static bool is_in_loaders_list(uintptr_t block) {
  for (const struct link_map *module = program_module(); module;
       module = module->l_next) {
    if (block == (uintptr_t)module || block == (uintptr_t)module->l_name) {
      return true;
    }
  }
  return false;
}

/* gcc's LSan finds its own thread variables through this thread's table of
 * them. The first or the second word at the thread pointer leads into that. */
static bool is_table_of_variables(uintptr_t start, uintptr_t end) {
  const uintptr_t *header = __builtin_thread_pointer();
  return header[0] - start < end - start || header[1] - start < end - start;
}

/* Words that cannot be addresses are left, so that fewer pages are copied. */
static void erase_pointers_in(uintptr_t start, uintptr_t end) {
  enum { LOWEST_ADDRESS = 4096, ADDRESS_BITS = 56 };
  if (is_in_loaders_list(start) || is_table_of_variables(start, end)) {
    return;
  }
  volatile uint64_t *words = (volatile uint64_t *)start;
  for (size_t i = 0; i < (end - start) / sizeof *words; i++) {
    if (words[i] >= LOWEST_ADDRESS && words[i] >> ADDRESS_BITS == 0) {
      words[i] = 0;
    }
  }
}

/* With `log_pointers`, the runtime prints this and `START-0xEND` for each live
 * block. */
#define SCANNED_BLOCK "Scanning HEAP range 0x"

static void erase_pointers(struct mapped_file log) {
  const char *rest = log.start;
  while ((rest = find_text(rest, log.end, SCANNED_BLOCK))) {
    rest += length_of(SCANNED_BLOCK);
    uintptr_t start = take_hexadecimal(&rest, log.end);
    rest += length_of("-0x");
    uintptr_t end = take_hexadecimal(&rest, log.end);
    if (start < end) {
      erase_pointers_in(start, end);
    }
  }
}

/* With `report_objects`, each listed block has a line that starts with its
 * address. */
static void ignore_listed_blocks(const char *rest, const char *end) {
  while ((rest = find_text(rest, end, "\n0x"))) {
    rest += length_of("\n0x");
    runtime.ignore_block((const void *)take_hexadecimal(&rest, end));
  }
}

static bool is_capped(const char *start, const char *end) {
  return find_text(start, end, "Too many leaks!") != NULL;
}

/* Adds lists to the log until one is below the runtime's cap. No block holds
 * another any more, so ignoring the listed ones hides nothing else. */
static enum heap_state list_in_rounds(const char *path) {
  size_t bytes_read = 0;
  for (int round = 0; round < MAX_ROUNDS; round++) {
    struct mapped_file log = check_into(path);
    if (!log.start) {
      return HEAP_STATE_NOT_WRITTEN;
    }
    if (!is_capped(log.start + bytes_read, log.end)) {
      return HEAP_STATE_LISTED;
    }
    ignore_listed_blocks(log.start + bytes_read, log.end);
    bytes_read = (size_t)(log.end - log.start);
    unmap_file(log);
  }
  return HEAP_STATE_TOO_MANY_STACKS;
}

static enum heap_state list_all_blocks(const char *path) {
  flags_want_objects(false);
  flags_want_scanned_blocks(true);
  struct mapped_file log = check_into(path);
  flags_want_scanned_blocks(false);
  if (!log.start) {
    return HEAP_STATE_NOT_WRITTEN;
  }
  bool needs_rounds = is_capped(log.start, log.end);
  erase_pointers(log);
  unmap_file(log);

  /* Most heaps fit one list, which is much cheaper without the addresses. */
  if (!needs_rounds) {
    log = empty_log() ? check_into(path) : (struct mapped_file){NULL, NULL};
    if (!log.start) {
      return HEAP_STATE_NOT_WRITTEN;
    }
    if (!is_capped(log.start, log.end)) {
      return HEAP_STATE_LISTED;
    }
  }
  flags_want_objects(true);
  return empty_log() ? list_in_rounds(path) : HEAP_STATE_NOT_WRITTEN;
}

/* None of the program's handlers may run on a heap that is being erased. But a
 * fault must not be blocked, or the runtime would wait for good for a tracer
 * that has died of it. */
static void keep_handlers_out(void) {
  static const int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGABRT};
  static const uint64_t default_action[4];
  uint64_t blocked = ~(uint64_t)0;
  for (size_t i = 0; i < COUNT(faults); i++) {
    syscall(SYS_rt_sigaction, faults[i], default_action, NULL, _NSIG / 8);
    blocked &= ~((uint64_t)1 << (faults[i] - 1));
  }
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &blocked, NULL, _NSIG / 8);
  /* A core file would pass for one of the program's. */
  const struct rlimit no_core = {0, 0};
  syscall(SYS_prlimit64, 0, RLIMIT_CORE, &no_core, NULL);
}

static enum heap_state list_here(const char *path) {
  keep_handlers_out();
  mark_checking_thread();
  symbolizer_forgo();
  if (runtime.set_death_callback) {
    runtime.set_death_callback(NULL);
  }
  if (!runtime.ignore_block || !flags_turn_roots_off()) {
    return HEAP_STATE_UNKNOWN_RUNTIME;
  }
  log_fd = open_check_log(path);
  if (log_fd < 0) {
    return HEAP_STATE_NOT_WRITTEN;
  }
  runtime.set_report_fd((void *)(intptr_t)log_fd);
  print_buffer_widen();
  return plant_canary() ? list_all_blocks(path) : HEAP_STATE_COPY_FAILED;
}

static int list_in_copy(void *listing) {
  return FIRST_STATUS + (int)list_here(((struct listing *)listing)->path);
}

/* A lock that another thread held when the copy was made is never released in
 * it. The runtime writes its first line once it has them all. */
static bool is_copy_stuck(void *argument, int waited_ms) {
  struct listing *listing = argument;
  if (!listing->has_locks) {
    struct mapped_file log = map_file(listing->path);
    listing->has_locks = log.end - log.start > PRINT_BUFFER_TRIAL_BYTES;
    unmap_file(log);
  }
  return waited_ms >
         (listing->has_locks ? LISTING_PATIENCE_MS : listing->patience_ms);
}

enum heap_state heap_list(unsigned cycle) {
  struct listing listing = {.patience_ms = FIRST_PATIENCE_MS};
  struct text path = TEXT_IN(listing.path);
  log_path(&path, HEAP_LOG_PREFIX);
  text_add_number(&path, cycle);
  for (int copy = 0; copy < MAX_COPIES; copy++, listing.patience_ms *= 2) {
    syscall(SYS_unlinkat, AT_FDCWD, listing.path, 0);
    int status = run_in_watched_copy(list_in_copy, is_copy_stuck, &listing);
    if (status >= FIRST_STATUS &&
        status <= FIRST_STATUS + HEAP_STATE_COPY_FAILED) {
      return (enum heap_state)(status - FIRST_STATUS);
    }
    if (status != COPY_WAS_STUCK || listing.has_locks) {
      return HEAP_STATE_COPY_FAILED;
    }
  }
  return HEAP_STATE_LOCKED;
}
