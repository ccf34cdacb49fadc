#include "base/symbols.h"

#include "base/files.h"
#include "base/process.h"
#include "base/text.h"

typedef ElfW(Ehdr) elf_header;
typedef ElfW(Shdr) elf_section;
typedef ElfW(Sym) elf_symbol;
typedef ElfW(Dyn) elf_dynamic_entry;

/* The start of a GNU hash table. Its buckets and chains follow the filter. */
struct gnu_hash_table {
  uint32_t bucket_count;
  uint32_t first_symbol;
  uint32_t filter_words;
  uint32_t filter_shift;
  ElfW(Addr) filter[];
};

/* A module's exported symbols, as the loader has mapped them. */
struct exports {
  const struct gnu_hash_table *hashes;
  const elf_symbol *symbols;
  const char *names;
};

const struct link_map *module_around(const void *address) {
  if (!address) {
    return NULL;
  }
  const struct link_map *nearest = NULL;
  for (const struct link_map *module = program_module(); module;
       module = module->l_next) {
    if (module->l_addr <= (uintptr_t)address &&
        (!nearest || module->l_addr > nearest->l_addr)) {
      nearest = module;
    }
  }
  return nearest;
}

const char *module_path(const struct link_map *module) {
  return *module->l_name ? module->l_name : process.executable;
}

static void fill_slot(const struct symbol_request *request,
                      const struct link_map *module, const elf_symbol *symbol) {
  *(uintptr_t *)request->slot = module->l_addr + symbol->st_value;
}

static const void *dynamic_table(const struct link_map *module,
                                 ElfW(Sxword) tag) {
  for (const elf_dynamic_entry *entry = module->l_ld;
       entry && entry->d_tag != DT_NULL; entry++) {
    if (entry->d_tag != tag) {
      continue;
    }
    uintptr_t address = entry->d_un.d_ptr;
    /* The loader leaves a read-only dynamic section unrelocated. */
    if (address < module->l_addr) {
      address += module->l_addr;
    }
    return (const void *)address;
  }
  return NULL;
}

static uint32_t gnu_hash(const char *name) {
  uint32_t hash = 5381;
  for (; *name; name++) {
    hash = hash * 33 + (unsigned char)*name;
  }
  return hash;
}

/* Of a name with several versions, this returns the last. */
static const elf_symbol *find_export(const struct exports *exports,
                                     const char *name) {
  const elf_symbol *found = NULL;
  const struct gnu_hash_table *table = exports->hashes;
  const uint32_t *buckets = (const void *)(table->filter + table->filter_words);
  const uint32_t *chains = buckets + table->bucket_count;
  uint32_t index = buckets[gnu_hash(name) % table->bucket_count];
  while (index) {
    const elf_symbol *symbol = &exports->symbols[index];
    if (symbol->st_shndx != SHN_UNDEF &&
        same_text(exports->names + symbol->st_name, name)) {
      found = symbol;
    }
    bool ends_chain = chains[index - table->first_symbol] & 1;
    index = ends_chain ? 0 : index + 1;
  }
  return found;
}

/* The module's GNU hash table spares every process a walk over thousands of
 * symbols. Returns false if the module has none. */
static bool read_exports(const struct link_map *module,
                         struct exports *exports) {
  exports->hashes = dynamic_table(module, DT_GNU_HASH);
  exports->symbols = dynamic_table(module, DT_SYMTAB);
  exports->names = dynamic_table(module, DT_STRTAB);
  return exports->hashes && exports->hashes->bucket_count && exports->symbols &&
         exports->names;
}

static bool search_exports(const struct link_map *module,
                           const struct symbol_request *requests,
                           size_t count) {
  struct exports exports;
  if (!read_exports(module, &exports)) {
    return false;
  }
  for (size_t i = 0; i < count; i++) {
    const elf_symbol *symbol = find_export(&exports, requests[i].name);
    if (symbol) {
      fill_slot(&requests[i], module, symbol);
    }
  }
  return true;
}

bool is_strongly_exported(const char *name) {
  for (const struct link_map *module = program_module(); module;
       module = module->l_next) {
    struct exports exports;
    const elf_symbol *symbol =
        read_exports(module, &exports) ? find_export(&exports, name) : NULL;
    if (symbol && ELF64_ST_BIND(symbol->st_info) != STB_WEAK) {
      return true;
    }
  }
  return false;
}

static bool file_holds(struct mapped_file file, uint64_t offset,
                       uint64_t size) {
  uint64_t file_size = (uint64_t)(file.end - file.start);
  return offset <= file_size && size <= file_size - offset;
}

static void search_section(const struct link_map *module,
                           struct mapped_file file, const elf_section *table,
                           const elf_section *names,
                           const struct symbol_request *requests,
                           size_t count) {
  if (!file_holds(file, table->sh_offset, table->sh_size) ||
      !file_holds(file, names->sh_offset, names->sh_size)) {
    return;
  }
  const elf_symbol *symbols = (const void *)(file.start + table->sh_offset);
  const elf_symbol *end = symbols + table->sh_size / sizeof *symbols;
  for (const elf_symbol *symbol = symbols; symbol < end; symbol++) {
    if (symbol->st_shndx == SHN_UNDEF || symbol->st_name >= names->sh_size) {
      continue;
    }
    const char *name = file.start + names->sh_offset + symbol->st_name;
    for (size_t i = 0; i < count; i++) {
      if (same_text(name, requests[i].name)) {
        fill_slot(&requests[i], module, symbol);
      }
    }
  }
}

static void search_file(const struct link_map *module, struct mapped_file file,
                        uint32_t table, const struct symbol_request *requests,
                        size_t count) {
  const elf_header *header = (const void *)file.start;
  if (!file_holds(file, 0, sizeof *header) ||
      !file_holds(file, header->e_shoff,
                  header->e_shnum * sizeof(elf_section))) {
    return;
  }
  const elf_section *sections = (const void *)(file.start + header->e_shoff);
  for (size_t i = 0; i < header->e_shnum; i++) {
    const elf_section *section = &sections[i];
    if (section->sh_type == table && section->sh_link < header->e_shnum) {
      const elf_section *names = &sections[section->sh_link];
      search_section(module, file, section, names, requests, count);
    }
  }
}

void find_symbols(const struct link_map *module, uint32_t table,
                  const struct symbol_request *requests, size_t count) {
  if (table == SHT_DYNSYM && search_exports(module, requests, count)) {
    return;
  }
  const char *path = *module->l_name ? module->l_name : "/proc/self/exe";
  struct mapped_file file = map_file(path);
  search_file(module, file, table, requests, count);
  unmap_file(file);
}
