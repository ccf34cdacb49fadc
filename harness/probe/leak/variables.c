#include "leak/variables.h"

#include "leak/modules.h"
#include "leak/runtime.h"

#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { PAGE_BYTES = VARIABLES_PAGE_BYTES, PAGES_PER_CALL = 512 };
/* A static runtime's variables precede the program's, which may be huge. */
enum { MAX_SEARCHED_BYTES = 32 << 20 };

typedef bool page_visitor(void *page);

static bool visit_touched_pages(uintptr_t page, uintptr_t end,
                                page_visitor *visit) {
  unsigned char is_resident[PAGES_PER_CALL];
  while (page < end) {
    size_t count = (end - page + PAGE_BYTES - 1) / PAGE_BYTES;
    count = count < PAGES_PER_CALL ? count : PAGES_PER_CALL;
    if (syscall(SYS_mincore, page, count * PAGE_BYTES, is_resident) != 0) {
      return false;
    }
    for (size_t i = 0; i < count; i++, page += PAGE_BYTES) {
      if ((is_resident[i] & 1) && visit((void *)page)) {
        return true;
      }
    }
  }
  return false;
}

static int search_runtime(struct dl_phdr_info *module, size_t size,
                          void *visit) {
  (void)size;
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
    uintptr_t first_page = start & ~(uintptr_t)(PAGE_BYTES - 1);
    if (segment->p_type == PT_LOAD && zeroed_bytes &&
        visit_touched_pages(first_page, start + zeroed_bytes, visit)) {
      break;
    }
  }
  return 1;
}

void variables_search(page_visitor *visit) {
  modules_visit(search_runtime, visit);
}
