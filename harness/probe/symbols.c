/* Finds one module's own definition of a symbol. dlsym cannot: it gives the
 * first of several, allocates when it fails, and does not see a runtime that
 * gcc linked statically. */
#include "probe.h"

const struct link_map *module_around(const void *address) {
  const struct link_map *found = NULL;
  for (const struct link_map *module = _r_debug.r_map; address && module;
       module = module->l_next)
    if (module->l_addr <= (uintptr_t)address &&
        (!found || module->l_addr > found->l_addr))
      found = module;
  return found;
}

const char *module_path(const struct link_map *module) {
  return *module->l_name ? module->l_name : process.executable;
}

static bool holds(struct mapped_file file, uint64_t offset, uint64_t size) {
  uint64_t whole = (uint64_t)(file.end - file.start);
  return offset <= whole && size <= whole - offset;
}

static void search_table(struct mapped_file file, const ElfW(Shdr) * table,
                         const ElfW(Shdr) * names, uintptr_t base,
                         const struct symbol_request *requests, size_t count) {
  if (!holds(file, table->sh_offset, table->sh_size) ||
      !holds(file, names->sh_offset, names->sh_size))
    return;
  const ElfW(Sym) *symbols = (const void *)(file.start + table->sh_offset);
  for (size_t i = 0; i < table->sh_size / sizeof *symbols; i++) {
    if (symbols[i].st_shndx == SHN_UNDEF ||
        symbols[i].st_name >= names->sh_size)
      continue;
    const char *name = file.start + names->sh_offset + symbols[i].st_name;
    for (size_t r = 0; r < count; r++)
      if (same_text(name, requests[r].name))
        *(uintptr_t *)requests[r].slot = base + symbols[i].st_value;
  }
}

static const void *dynamic_table(const struct link_map *module,
                                 ElfW(Sxword) tag) {
  for (const ElfW(Dyn) *entry = module->l_ld; entry && entry->d_tag != DT_NULL;
       entry++) {
    /* The loader leaves a read-only dynamic section unrelocated. */
    if (entry->d_tag == tag)
      return (const void *)(entry->d_un.d_ptr +
                            (entry->d_un.d_ptr < module->l_addr ? module->l_addr
                                                                : 0));
  }
  return NULL;
}

/* Through the module's GNU hash table, which spares every process a walk over
 * thousands of symbols. */
static bool search_loaded(const struct link_map *module,
                          const struct symbol_request *requests, size_t count) {
  const struct {
    uint32_t bucket_count, first_symbol, filter_words, filter_shift;
    ElfW(Addr) filter[];
  } *table = dynamic_table(module, DT_GNU_HASH);
  const ElfW(Sym) *symbols = dynamic_table(module, DT_SYMTAB);
  const char *names = dynamic_table(module, DT_STRTAB);
  if (!table || !table->bucket_count || !symbols || !names)
    return false;
  const uint32_t *buckets = (const void *)(table->filter + table->filter_words),
                 *chains = buckets + table->bucket_count;
  for (const struct symbol_request *request = requests;
       request < requests + count; request++) {
    uint32_t hash = 5381;
    for (const char *letter = request->name; *letter; letter++)
      hash = hash * 33 + (unsigned char)*letter;
    for (uint32_t i = buckets[hash % table->bucket_count]; i;
         i = chains[i - table->first_symbol] & 1 ? 0 : i + 1)
      if (symbols[i].st_shndx != SHN_UNDEF &&
          same_text(names + symbols[i].st_name, request->name))
        *(uintptr_t *)request->slot = module->l_addr + symbols[i].st_value;
  }
  return true;
}

/* `table` is SHT_DYNSYM or SHT_SYMTAB. A slot whose symbol is missing stays as
 * it is. */
void find_symbols(const struct link_map *module, uint32_t table,
                  const struct symbol_request *requests, size_t count) {
  if (table == SHT_DYNSYM && search_loaded(module, requests, count))
    return;
  struct mapped_file file =
      map_file(*module->l_name ? module->l_name : "/proc/self/exe");
  const ElfW(Ehdr) *header = (const void *)file.start;
  if (holds(file, 0, sizeof *header) &&
      holds(file, header->e_shoff, header->e_shnum * sizeof(ElfW(Shdr)))) {
    const ElfW(Shdr) *sections = (const void *)(file.start + header->e_shoff);
    for (size_t i = 0; i < header->e_shnum; i++)
      if (sections[i].sh_type == table && sections[i].sh_link < header->e_shnum)
        search_table(file, &sections[i], &sections[sections[i].sh_link],
                     module->l_addr, requests, count);
  }
  unmap_file(file);
}
