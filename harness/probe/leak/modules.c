#include "leak/modules.h"

#include "base/next.h"
#include "base/process.h"
#include "base/record.h"
#include "base/symbols.h"
#include "base/text.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#ifndef MADV_POPULATE_READ
#define MADV_POPULATE_READ 22
#endif

DECLARE_NEXT(dl_iterate_phdr);

/* This is the loader's count of loads when the modules were last recorded. The
 * loader's lock guards it. */
static unsigned long long recorded_loads;
/* The loader's lock may have been held at a fork. Only a child that uses the
 * loader itself can be trusted to get it. */
static _Atomic bool has_called_dlopen;

void modules_prepare(void) { RESOLVE_NEXT(dl_iterate_phdr); }

void modules_after_fork(void) {
  recorded_loads = 0;
  has_called_dlopen = false;
}

int modules_visit(module_visitor *visit, void *data) {
  return NEXT(dl_iterate_phdr)(visit, data);
}

/* A relative path is made absolute, since harness reads it from elsewhere. A
 * bare name, which the loader searches for, stays as it is. */
static void record_path(enum event event, const char *path) {
  char buffer[PATH_MAX];
  bool is_relative = *path != '/' && has_slash(path);
  if (!is_relative || syscall(SYS_getcwd, buffer, sizeof buffer) <= 0) {
    record(event, path);
    return;
  }
  struct text absolute = {buffer, length_of(buffer), sizeof buffer};
  text_add(&absolute, "/");
  text_add(&absolute, path);
  record(event, absolute.data);
}

/* The loader appends to its list, so the new modules are its last. This is a
 * visitor only so that it runs with that list locked. */
static int record_new_modules(struct dl_phdr_info *first, size_t size,
                              void *unused) {
  (void)size;
  (void)unused;
  /* A filter library can move an older module in among the new ones. */
  unsigned long long wanted = 2 * (first->dlpi_adds - recorded_loads);
  recorded_loads = first->dlpi_adds;
  if (!wanted) {
    return 1;
  }
  const struct link_map *module = program_module();
  while (module->l_next) {
    module = module->l_next;
  }
  for (; wanted > 1 && module->l_prev; wanted--) {
    module = module->l_prev;
  }
  for (; module; module = module->l_next) {
    const char *path = module->l_name;
    if (has_slash(path) && !same_text(path, settings.library)) {
      record_path(EVENT_MODULE, path);
    }
  }
  return 1;
}

void record_modules(void) {
  if (process.lineage != FORKED || has_called_dlopen) {
    modules_visit(record_new_modules, NULL);
  }
}

void record_dlopen(const char *name, int flags) {
  if (!settings.active || !name || (flags & RTLD_NOLOAD)) {
    return;
  }
  int saved_errno = errno;
  record_path(flags & RTLD_DEEPBIND ? EVENT_DEEPBIND : EVENT_DLOPEN, name);
  has_called_dlopen = true;
  errno = saved_errno;
}

static int map_globals(struct dl_phdr_info *module, size_t size, void *unused) {
  enum { MIN_BYTES_WORTH_A_CALL = 64 << 10, MAX_BYTES = 64 << 20 };
  (void)size;
  (void)unused;
  for (size_t i = 0; i < module->dlpi_phnum; i++) {
    const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
    uintptr_t zeroed_bytes = segment->p_memsz - segment->p_filesz;
    if (segment->p_type != PT_LOAD || zeroed_bytes < MIN_BYTES_WORTH_A_CALL ||
        zeroed_bytes > MAX_BYTES) {
      continue;
    }
    uintptr_t start = module->dlpi_addr + segment->p_vaddr + segment->p_filesz;
    uintptr_t first_page = start & ~((uintptr_t)getpagesize() - 1);
    syscall(SYS_madvise, first_page, zeroed_bytes, MADV_POPULATE_READ);
  }
  return 0;
}

void modules_map_globals(void) { modules_visit(map_globals, NULL); }
