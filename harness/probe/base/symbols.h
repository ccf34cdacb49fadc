/* Finds one module's own definition of a symbol. dlsym cannot: it gives the
 * first of several, allocates when it fails, and does not see a runtime that
 * gcc linked statically. */
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct symbol_request {
  const char *name;
  /* The symbol's address is stored here, usually in a function pointer. The
   * slot stays as it is if the module does not define the symbol. */
  void *slot;
};

/* Returns the program's own module, which heads the loader's list. */
static inline const struct link_map *program_module(void) {
  return _r_debug.r_map;
}

/* Returns the module that was loaded nearest below `address`. A null address,
 * as an undefined weak symbol has, gives null. */
const struct link_map *module_around(const void *address);

/* Returns a module's file, also for the program, whose entry has no name. */
const char *module_path(const struct link_map *module);

/* `table` is SHT_DYNSYM for exported symbols, or SHT_SYMTAB for all of them. */
void find_symbols(const struct link_map *module, uint32_t table,
                  const struct symbol_request *requests, size_t count);

/* Whether any module exports a definition of `name` that is not weak. That
 * tells a program's own definition from a runtime's default. */
bool is_strongly_exported(const char *name);
