#include "leak/ghosts.h"

#include "base/files.h"
#include "base/process.h"
#include "base/text.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#ifndef MAP_FIXED_NOREPLACE
#define MAP_FIXED_NOREPLACE 0x100000
#endif

enum { MAX_MODULES = 4096, NAME_BYTES = 1 << 20 };

struct module {
  uintptr_t base;
  /* One executable segment spans all that the module had loaded. */
  ElfW(Phdr) extent;
  const char *name;
  bool is_still_loaded;
};

struct module_list {
  size_t count;
  size_t name_bytes_used;
  struct module modules[MAX_MODULES];
  char names[NAME_BYTES];
};

/* This is mapped on demand, because the leak check would scan a static array in
 * every process. Writers take the lock. Readers need none, since the list only
 * grows and its count is stored last. */
static struct module_list *ghosts;
/* This is the pid of the process in which a thread holds the lock, or 0. A
 * child that was forked meanwhile has no such thread, and takes the lock over.
 */
static _Atomic pid_t ghosts_lock;

/* Copies `module` and its name into `list`, unless the list is full. */
static void append(struct module_list *list, struct module module) {
  size_t name_size = length_of(module.name) + 1;
  if (list->count == MAX_MODULES ||
      name_size > NAME_BYTES - list->name_bytes_used) {
    return;
  }
  struct text name = text_in(list->names + list->name_bytes_used, name_size);
  text_add(&name, module.name);
  list->name_bytes_used += name_size;
  module.name = name.data;
  list->modules[list->count] = module;
  __atomic_store_n(&list->count, list->count + 1, __ATOMIC_RELEASE);
}

static int append_loaded_module(struct dl_phdr_info *module, size_t size,
                                void *list) {
  (void)size;
  uintptr_t page_size = (uintptr_t)getpagesize();
  uintptr_t start = UINTPTR_MAX;
  uintptr_t end = 0;
  for (size_t i = 0; i < module->dlpi_phnum; i++) {
    const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
    if (segment->p_type != PT_LOAD) {
      continue;
    }
    if (segment->p_vaddr < start) {
      start = segment->p_vaddr & ~(page_size - 1);
    }
    if (segment->p_vaddr + segment->p_memsz > end) {
      end = segment->p_vaddr + segment->p_memsz;
    }
  }
  if (end && *module->dlpi_name) {
    struct module loaded = {
        .base = module->dlpi_addr,
        .extent = {.p_type = PT_LOAD,
                   .p_flags = PF_R | PF_X,
                   .p_vaddr = start,
                   .p_memsz = end - start},
        .name = module->dlpi_name,
    };
    append(list, loaded);
  }
  return 0;
}

struct module_list *ghosts_before_unload(void) {
  struct module_list *loaded = map_memory(sizeof *loaded);
  if (loaded) {
    modules_visit(append_loaded_module, loaded);
  }
  return loaded;
}

struct comparison {
  struct module_list *loaded_before;
  /* Both lists are in the same order, so the next match lies here or later. */
  size_t next;
};

static int mark_still_loaded(struct dl_phdr_info *module, size_t size,
                             void *data) {
  (void)size;
  struct comparison *comparison = data;
  struct module_list *before = comparison->loaded_before;
  for (size_t i = comparison->next; i < before->count; i++) {
    if (before->modules[i].base == module->dlpi_addr) {
      before->modules[i].is_still_loaded = true;
      comparison->next = i + 1;
      break;
    }
  }
  return 0;
}

/* This succeeds only where nothing is mapped, so it never harms a module. */
static bool reserve_addresses(const struct module *module) {
  long wanted = (long)(module->base + module->extent.p_vaddr);
  size_t size = module->extent.p_memsz;
  int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE;
  long start = syscall(SYS_mmap, wanted, size, PROT_NONE, flags, -1, 0L);
  /* A kernel that does not know the last flag takes the address as a hint. */
  if (start != -1 && start != wanted) {
    syscall(SYS_munmap, start, size);
  }
  return start == wanted;
}

static void append_unloaded_modules(const struct module_list *loaded_before) {
  for (size_t i = 0; i < loaded_before->count && ghosts->count < MAX_MODULES;
       i++) {
    const struct module *module = &loaded_before->modules[i];
    if (!module->is_still_loaded && reserve_addresses(module)) {
      append(ghosts, *module);
    }
  }
}

void ghosts_after_unload(struct module_list *loaded_before) {
  int saved_errno = errno;
  struct comparison comparison = {loaded_before, 0};
  modules_visit(mark_still_loaded, &comparison);
  pid_t own_pid = current_pid();
  while (atomic_exchange(&ghosts_lock, own_pid) == own_pid) {
    syscall(SYS_sched_yield);
  }
  if (!ghosts) {
    ghosts = map_memory(sizeof *ghosts);
  }
  if (ghosts) {
    append_unloaded_modules(loaded_before);
  }
  ghosts_lock = 0;
  syscall(SYS_munmap, loaded_before, sizeof *loaded_before);
  errno = saved_errno;
}

bool ghosts_may_exist(void) { return ghosts != NULL; }

int ghosts_visit(module_visitor *visit, void *data) {
  size_t count = __atomic_load_n(&ghosts->count, __ATOMIC_ACQUIRE);
  for (size_t i = 0; i < count; i++) {
    const struct module *ghost = &ghosts->modules[i];
    struct dl_phdr_info module = {
        .dlpi_addr = ghost->base,
        .dlpi_name = ghost->name,
        .dlpi_phdr = &ghost->extent,
        .dlpi_phnum = 1,
    };
    int result = visit(&module, sizeof module, data);
    if (result) {
      return result;
    }
  }
  return 0;
}
