#include "weak.h"

#include "loader.h"
#include "targets.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { PAGE_BYTES = 4096 };

static uintptr_t page_of(uintptr_t address) {
  return address & ~(uintptr_t)(PAGE_BYTES - 1);
}

static bool is_protected(const struct dl_phdr_info *info, uintptr_t address) {
  for (size_t i = 0; i < info->dlpi_phnum; i++) {
    const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
    uintptr_t start = info->dlpi_addr + segment->p_vaddr;
    if (segment->p_type == PT_GNU_RELRO && address >= page_of(start) &&
        address < page_of(start + segment->p_memsz)) {
      return true;
    }
  }
  return false;
}

static void clear_slot(const struct dl_phdr_info *info, void **slot) {
  uintptr_t page = page_of((uintptr_t)slot);
  if (syscall(SYS_mprotect, page, PAGE_BYTES, PROT_READ | PROT_WRITE) != 0) {
    return;
  }
  *slot = NULL;
  if (is_protected(info, page)) {
    syscall(SYS_mprotect, page, PAGE_BYTES, PROT_READ);
  }
}

/* The loader leaves a read-only dynamic section unrelocated. */
static const void *dynamic_table(const struct link_map *module,
                                 ElfW(Sxword) tag) {
  uintptr_t address = dynamic_value(module, tag);
  return (const void *)(address < module->l_addr ? address + module->l_addr
                                                 : address);
}

static int clear_in_module(struct dl_phdr_info *info, size_t size,
                           void *unused) {
  (void)size;
  (void)unused;
  const struct link_map *module = link_map_of(info);
  if (!module) {
    return 0;
  }
  const ElfW(Rela) *relocations = dynamic_table(module, DT_RELA);
  const ElfW(Sym) *symbols = dynamic_table(module, DT_SYMTAB);
  size_t count = dynamic_value(module, DT_RELASZ) / sizeof *relocations;
  /* The relocations without a symbol come first. */
  for (size_t i = dynamic_value(module, DT_RELACOUNT); i < count; i++) {
    uint32_t type = ELF64_R_TYPE(relocations[i].r_info);
    const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(relocations[i].r_info)];
    if ((type != R_X86_64_GLOB_DAT && type != R_X86_64_64) ||
        symbol->st_shndx != SHN_UNDEF ||
        ELF64_ST_BIND(symbol->st_info) != STB_WEAK) {
      continue;
    }
    void **slot = (void **)(module->l_addr + relocations[i].r_offset);
    const struct function *function = function_exported_at(*slot);
    if (function && !is_defined(function)) {
      clear_slot(info, slot);
    }
  }
  return 0;
}

void clear_weak_references(void) {
  loader()->dl_iterate_phdr(clear_in_module, NULL);
}
