/* Tests of base/symbols.c. */
#include "base/symbols.h"
#include "base/process.h"
#include "tests/runner.h"

#include <dlfcn.h>
#include <string.h>

__attribute__((used)) static int unexported_variable;

static const struct link_map *libc_module(void) {
  return module_around(dlsym(RTLD_NEXT, "getppid"));
}

/* Returns null if `module` does not define the symbol. */
static void *address_in(const struct link_map *module, uint32_t table,
                        const char *name) {
  void *address = NULL;
  struct symbol_request request = {name, &address};
  find_symbols(module, table, &request, 1);
  return address;
}

TEST(an_address_leads_to_its_module) {
  strcpy(process.executable, "/the/program");
  EXPECT(module_around(&unexported_variable) == program_module());
  EXPECT_TEXT(module_path(program_module()), "/the/program");
  EXPECT(strstr(module_path(libc_module()), "libc.so"));
  EXPECT(!module_around(NULL));
}

TEST(exports_are_found_and_other_slots_stay_as_they_are) {
  void *found = NULL;
  void *untouched = &found;
  struct symbol_request requests[] = {{"no_such_symbol", &untouched},
                                      {"getppid", &found}};
  find_symbols(libc_module(), SHT_DYNSYM, requests, 2);
  EXPECT(found == dlsym(RTLD_NEXT, "getppid"));
  EXPECT(untouched == &found);
}

TEST(an_import_is_no_definition) {
  EXPECT(!address_in(program_module(), SHT_DYNSYM, "dlsym"));
}

TEST(only_the_full_table_has_unexported_symbols) {
  const char *name = "unexported_variable";
  EXPECT(!address_in(program_module(), SHT_DYNSYM, name));
  EXPECT(address_in(program_module(), SHT_SYMTAB, name) ==
         &unexported_variable);
}

TEST(a_missing_or_damaged_file_has_no_symbols) {
  struct link_map module = {.l_name = "module.so"};
  EXPECT(!address_in(&module, SHT_SYMTAB, "main"));
  WRITE_FILE("module.so", ELFMAG);
  EXPECT(!address_in(&module, SHT_DYNSYM, "main"));
  ElfW(Ehdr) header = {.e_shoff = 1 << 30, .e_shnum = 9};
  write_file("module.so", (const char *)&header, sizeof header);
  EXPECT(!address_in(&module, SHT_SYMTAB, "main"));
}
