#include "list.h"

#include "base/clock.h"
#include "base/compiler.h"
#include "base/copies.h"
#include "base/files.h"
#include "base/identity.h"
#include "base/log_paths.h"
#include "base/process.h"
#include "base/record.h"
#include "base/shim_exports.h"
#include "live.h"
#include "stacks.h"
#include "weak.h"

#include <errno.h>
#include <stdatomic.h>

enum { BUFFER_BYTES = 64 << 10, MAX_RECORD_BYTES = PATH_MAX + 256 };

static enum debt { NOTHING_OWED, BEING_OPENED, OWED } _Atomic debt;
static char list_path[LOG_PATH_MAX];
static _Atomic unsigned forks_under_way;
static bool child_carries_on;

struct request {
  const char *path;
  enum hand_over how;
  /* Without this, the list only says whose it is. */
  bool is_final;
};

struct writer {
  int fd;
  struct text pending;
  bool has_failed;
};

static void flush(struct writer *writer) {
  struct iovec part = {writer->pending.data, writer->pending.length};
  writer->has_failed |= !write_whole(writer->fd, &part, 1);
  writer->pending.length = 0;
}

static void add_word(struct writer *writer, const char *word) {
  text_add(&writer->pending, word);
  text_add(&writer->pending, "\t");
}

static void add_number(struct writer *writer, uint64_t number) {
  text_add_number(&writer->pending, number);
  text_add(&writer->pending, "\t");
}

/* The last field may hold any character, since a NUL ends the record. */
static void end_record(struct writer *writer, const char *last_field) {
  text_add(&writer->pending, last_field);
  writer->pending.length++;
  if (writer->pending.length + MAX_RECORD_BYTES > BUFFER_BYTES) {
    flush(writer);
  }
}

static void write_origin(const struct origin *origin, void *writer) {
  add_word(writer, "held");
  add_number(writer, origin->handles);
  add_number(writer, origin->bytes);
  add_word(writer, origin->function->name);
  end_record(writer, types[origin->function->type].words);
  for (size_t i = 0; i < origin->depth; i++) {
    const struct module *module = origin->frames[i]->module;
    /* As in a sanitizer's stack, the address lies inside the call. */
    uintptr_t address = origin->frames[i]->address - 1;
    add_word(writer, "frame");
    add_number(writer, module ? address - module->base : address);
    end_record(writer, !module         ? ""
                       : *module->path ? module->path
                                       : process.executable);
  }
}

static void write_handles(struct writer *writer, enum hand_over how) {
  uint64_t calls = 0;
  bool is_whole = live_visit(how == HANDLES_GO_TO_CHILD ? NULL : write_origin,
                             writer, &calls);
  add_word(writer, "end");
  add_number(writer, calls);
  add_word(writer, is_whole ? "whole" : "partial");
  end_record(writer, how == HANDLES_ARE_IN_USE ? "in-use" : "left");
}

/* The buffer is mapped, since this may run on a small stack. A process that is
 * out of memory can still say that it owes a list, from the static one. */
static bool write_list(const struct request *request) {
  static char first_record[MAX_RECORD_BYTES];
  int fd = open_file(request->path, O_WRONLY | O_CREAT | O_TRUNC);
  if (fd < 0) {
    return false;
  }
  char *buffer = request->is_final ? map_memory(BUFFER_BYTES) : NULL;
  struct writer writer = {
      fd, buffer ? text_in(buffer, BUFFER_BYTES) : TEXT_IN(first_record),
      false};
  add_word(&writer, "program");
  end_record(&writer, process.executable);
  if (buffer) {
    write_handles(&writer, request->how);
  }
  struct iovec rest = {writer.pending.data, writer.pending.length};
  bool is_written = write_and_close(fd, &rest, 1) && !writer.has_failed;
  if (buffer) {
    syscall(SYS_munmap, buffer, (size_t)BUFFER_BYTES);
  }
  return is_written;
}

/* A program may have used up its descriptors, but its copy can spare one. */
static bool write_in_copy(void *request) {
  close_file(STDIN_FILENO);
  return write_list(request);
}

static bool deliver(struct request request) {
  int saved_errno = errno;
  errno = 0;
  bool is_written = write_list(&request);
  if (!is_written && errno == EMFILE) {
    is_written = run_in_copy(write_in_copy, &request, NO_TIME_LIMIT);
  }
  if (!is_written) {
    record_loss();
  }
  errno = saved_errno;
  return is_written;
}

static NOINLINE void open_list(void) {
  struct text path = TEXT_IN(list_path);
  log_path(&path, HANDLE_LIST_PREFIX ".");
  text_add_number(&path, (uint64_t)identity_claim());
  text_add(&path, ".");
  text_add_number(&path, monotonic_nanoseconds());
  deliver((struct request){.path = list_path});
}

void list_is_owed(void) {
  enum debt none = NOTHING_OWED;
  if (debt == NOTHING_OWED &&
      atomic_compare_exchange_strong(&debt, &none, BEING_OPENED)) {
    if (settings.active) {
      open_list();
    }
    debt = OWED;
  }
}

static void enter_child(void) {
  bool has_handles = child_carries_on && debt != NOTHING_OWED;
  process.pid = current_pid();
  forks_under_way = 0;
  child_carries_on = false;
  debt = NOTHING_OWED;
  if (has_handles) {
    live_carry_on();
    list_is_owed();
  } else {
    live_start_afresh();
  }
}

void list_notice_fork(void) {
  if (forks_under_way && process.pid != current_pid()) {
    enter_child();
  }
}

EXPORT void hrn_q8_start(char **envp) {
  settings_load(envp);
  process.pid = current_pid();
  read_link("/proc/self/exe", process.executable, sizeof process.executable);
  clear_weak_references();
  /* Another library's constructor may have come first. */
  if (debt != NOTHING_OWED && settings.active) {
    open_list();
  }
}

EXPORT void hrn_q8_before_fork(void) { forks_under_way++; }

EXPORT void hrn_q8_after_fork(bool is_child) {
  if (!is_child) {
    forks_under_way--;
    child_carries_on = false;
  } else if (process.pid != current_pid()) {
    enter_child();
  }
}

EXPORT void hrn_q8_hand_over(enum hand_over how) {
  child_carries_on = how == HANDLES_GO_TO_CHILD;
  if (debt == OWED && settings.active) {
    deliver((struct request){list_path, how, true});
  }
}

EXPORT bool hrn_q8_write_list(const char *path) {
  return deliver((struct request){path, HANDLES_ARE_LEFT, true});
}
