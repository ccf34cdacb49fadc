#include "leak/objects.h"

#include "base/compiler.h"
#include "leak/modules.h"
#include "leak/runtime.h"

#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

/* launch/options.rs gives `max_leaks` this value. */
enum { MARK = 1900070013 };
enum { PAGE_BYTES = 4096, PAGES_PER_CALL = 512 };
/* A static runtime's variables precede the program's, which may be huge. */
enum { MAX_SEARCHED_BYTES = 32 << 20 };

/* This is how the runtime's `struct Flags` begins, from gcc 5 on. */
struct first_flags {
  bool report_objects;
  int resolution;
  int max_leaks;
};

static volatile struct first_flags *flags;
static bool has_searched;

static volatile struct first_flags *find_in_page(uintptr_t page) {
  const int *words = (const int *)page;
  for (size_t i = 2; i < PAGE_BYTES / sizeof *words; i++) {
    if (words[i] == MARK && words[i - 1] == 0 && words[i - 2] == 1) {
      return (struct first_flags *)&words[i - 2];
    }
  }
  return NULL;
}

/* Nearly all of the runtime's zeroed variables have never been touched. */
static NOINLINE void search_touched_pages(uintptr_t page, uintptr_t end) {
  unsigned char is_resident[PAGES_PER_CALL];
  while (page < end && !flags) {
    size_t count = (end - page + PAGE_BYTES - 1) / PAGE_BYTES;
    count = count < PAGES_PER_CALL ? count : PAGES_PER_CALL;
    if (syscall(SYS_mincore, page, count * PAGE_BYTES, is_resident) != 0) {
      return;
    }
    for (size_t i = 0; i < count && !flags; i++, page += PAGE_BYTES) {
      if (is_resident[i] & 1) {
        flags = find_in_page(page);
      }
    }
  }
}

static int search_runtime(struct dl_phdr_info *module, size_t size,
                          void *unused) {
  (void)size;
  (void)unused;
  if (module->dlpi_addr != runtime.module->l_addr) {
    return 0;
  }
  for (size_t i = 0; i < module->dlpi_phnum; i++) {
    const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
    uintptr_t start = module->dlpi_addr + segment->p_vaddr + segment->p_filesz;
    uintptr_t zeroed_bytes = segment->p_memsz - segment->p_filesz;
    if (zeroed_bytes > MAX_SEARCHED_BYTES) {
      zeroed_bytes = MAX_SEARCHED_BYTES;
    }
    if (segment->p_type == PT_LOAD && zeroed_bytes) {
      search_touched_pages(start & ~(uintptr_t)(PAGE_BYTES - 1),
                           start + zeroed_bytes);
    }
  }
  return 1;
}

void objects_are_wanted(bool are_wanted) {
  if (!has_searched) {
    has_searched = true;
    modules_visit(search_runtime, NULL);
  }
  if (flags) {
    flags->report_objects = are_wanted;
  }
}
