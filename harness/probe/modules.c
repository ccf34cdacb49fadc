/* Records which modules a process loads, and keeps the unloaded ones nameable.
 *
 * dlclose really unloads, so destructors run and a reload starts afresh. The
 * library's addresses are then reserved, so that no other is blamed for its
 * frames, and the runtime alone still finds it in the loader's list: a ghost,
 * with code but no data to scan. */
#include "probe.h"

#include <stdatomic.h>
#include <sys/mman.h>

#ifndef MAP_FIXED_NOREPLACE
#define MAP_FIXED_NOREPLACE 0x100000
#endif
#ifndef MADV_POPULATE_READ
#define MADV_POPULATE_READ 22
#endif

enum { MAX_GHOSTS = 4096, NAME_BYTES = 1 << 20 };

struct module {
  uintptr_t base;
  ElfW(Phdr) extent;
  const char *name;
};

struct module_list {
  size_t count, used;
  struct module modules[MAX_GHOSTS];
  char names[NAME_BYTES];
};

/* Mapped on demand: the leak check would scan a static array in every process.
 */
static struct module_list *ghosts;
static atomic_flag ghosts_lock = ATOMIC_FLAG_INIT;
static _Atomic unsigned long long recorded_loads;
static bool hides_files;

DECLARE_NEXT(dlopen);
DECLARE_NEXT(dlclose);
DECLARE_NEXT(dl_iterate_phdr);

static int count_loads(struct dl_phdr_info *module, size_t size, void *loads) {
  (void)size;
  *(unsigned long long *)loads = module->dlpi_adds;
  return 1;
}

static void record_path(const char *event, const char *path) {
  char buffer[PATH_MAX];
  if (*path == '/' || base_name(path) == path ||
      syscall(SYS_getcwd, buffer, sizeof buffer) <= 0) {
    record(event, path);
    return;
  }
  struct text absolute = {buffer, length_of(buffer), sizeof buffer};
  text_add(&absolute, "/");
  text_add(&absolute, path);
  record(event, buffer);
}

static int record_module(struct dl_phdr_info *module, size_t size,
                         void *unused) {
  (void)size, (void)unused;
  if (base_name(module->dlpi_name) != module->dlpi_name &&
      !same_text(module->dlpi_name, settings.library))
    record_path("module", module->dlpi_name);
  return 0;
}

void record_modules(void) {
  unsigned long long loads = 0;
  if (process.lineage == FORKED && !recorded_loads)
    return; /* the loader's lock may have been held at the fork */
  NEXT(dl_iterate_phdr)(count_loads, &loads);
  if (atomic_exchange(&recorded_loads, loads) != loads)
    next_dl_iterate_phdr(record_module, NULL);
}

void modules_note_fork(void) { recorded_loads = 0; }

static NOINLINE void note_request(const char *name, int flags) {
  if (!settings.active || !name || (flags & RTLD_NOLOAD))
    return;
  int saved_errno = errno;
  record_path(flags & RTLD_DEEPBIND ? "deepbind" : "dlopen", name);
  recorded_loads |= process.lineage == FORKED;
  errno = saved_errno;
}

/* Ends in a tail call, because dlopen searches the RUNPATH of the module that
 * its return address is in. */
EXPORT void *dlopen(const char *name, int flags) {
  note_request(name, flags);
  return NEXT(dlopen)(name, flags);
}

static struct module_list *new_list(void) {
  long start =
      syscall(SYS_mmap, NULL, sizeof(struct module_list),
              PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0L);
  return start == -1 ? NULL : (struct module_list *)start;
}

static void append(struct module_list *list, struct module module) {
  size_t size = length_of(module.name) + 1;
  if (list->count == MAX_GHOSTS || size > NAME_BYTES - list->used)
    return;
  struct text name = text_in(list->names + list->used, size);
  text_add(&name, module.name);
  list->used += size;
  list->modules[list->count] =
      (struct module){module.base, module.extent, name.data};
  __atomic_store_n(&list->count, list->count + 1, __ATOMIC_RELEASE);
}

static int remember(struct dl_phdr_info *module, size_t size, void *list) {
  (void)size;
  uintptr_t first = UINTPTR_MAX, last = 0, page = (uintptr_t)getpagesize();
  for (const ElfW(Phdr) *segment = module->dlpi_phdr;
       segment < module->dlpi_phdr + module->dlpi_phnum; segment++) {
    if (segment->p_type != PT_LOAD)
      continue;
    if (segment->p_vaddr < first)
      first = segment->p_vaddr & ~(page - 1);
    if (segment->p_vaddr + segment->p_memsz > last)
      last = segment->p_vaddr + segment->p_memsz;
  }
  ElfW(Phdr) extent = {.p_type = PT_LOAD,
                       .p_flags = PF_R | PF_X,
                       .p_vaddr = first,
                       .p_memsz = last - first};
  if (last && *module->dlpi_name)
    append(list, (struct module){module->dlpi_addr, extent, module->dlpi_name});
  return 0;
}

/* Succeeds only where nothing is mapped, which is how an unloaded module is
 * told from the rest. */
static bool reserve(const struct module *module) {
  long wanted = (long)(module->base + module->extent.p_vaddr);
  int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE;
  long start = syscall(SYS_mmap, wanted, module->extent.p_memsz, PROT_NONE,
                       flags, -1, 0L);
  if (start != -1 && start != wanted)
    syscall(SYS_munmap, start, module->extent.p_memsz);
  return start == wanted;
}

static void add_ghosts(const struct module_list *before) {
  while (atomic_flag_test_and_set(&ghosts_lock))
    syscall(SYS_sched_yield);
  if (!ghosts)
    ghosts = new_list();
  for (size_t i = 0; ghosts && i < before->count && ghosts->count < MAX_GHOSTS;
       i++)
    if (reserve(&before->modules[i]))
      append(ghosts, before->modules[i]);
  atomic_flag_clear(&ghosts_lock);
}

EXPORT int dlclose(void *handle) {
  if (settings.active)
    record_modules();
  struct module_list *before =
      settings.active && runtime.check_leaks ? new_list() : NULL;
  if (!before)
    return NEXT(dlclose)(handle);
  NEXT(dl_iterate_phdr)(remember, before);
  int result = NEXT(dlclose)(handle), saved_errno = errno;
  add_ghosts(before);
  syscall(SYS_munmap, before, sizeof *before);
  errno = saved_errno;
  return result;
}

static int map_globals(struct dl_phdr_info *module, size_t size, void *unused) {
  enum { WORTH_A_CALL = 64 << 10, MOST_AT_ONCE = 64 << 20 };
  (void)size, (void)unused;
  for (const ElfW(Phdr) *segment = module->dlpi_phdr;
       segment < module->dlpi_phdr + module->dlpi_phnum; segment++) {
    uintptr_t zeros = segment->p_memsz - segment->p_filesz,
              start = module->dlpi_addr + segment->p_vaddr + segment->p_filesz;
    if (segment->p_type == PT_LOAD && zeros >= WORTH_A_CALL &&
        zeros <= MOST_AT_ONCE)
      syscall(SYS_madvise, start & ~((uintptr_t)getpagesize() - 1), zeros,
              MADV_POPULATE_READ);
  }
  return 0;
}

/* The check reads megabytes of the runtime's untouched globals, and would take
 * a fault for each page. Only a hint. */
void modules_map_globals(void) { NEXT(dl_iterate_phdr)(map_globals, NULL); }

struct visitor {
  int (*visit)(struct dl_phdr_info *, size_t, void *);
  void *data;
};

/* The others stay in the list: for an address in no module, the runtime would
 * read the list again. */
static int visit_under_alias(struct dl_phdr_info *module, size_t size,
                             void *context) {
  const struct visitor *visitor = context;
  struct dl_phdr_info alias = {.dlpi_addr = module->dlpi_addr,
                               .dlpi_name = "/dev/null/0",
                               .dlpi_phdr = module->dlpi_phdr,
                               .dlpi_phnum = module->dlpi_phnum};
  bool is_the_canarys = module->dlpi_addr == runtime.module->l_addr ||
                        same_text(module->dlpi_name, settings.library);
  return is_the_canarys ? visitor->visit(module, size, visitor->data)
                        : visitor->visit(&alias, sizeof alias, visitor->data);
}

/* From now on, the runtime finds no file but its own and the probe's. */
void modules_hide_files(void) { hides_files = true; }

EXPORT int dl_iterate_phdr(int (*visit)(struct dl_phdr_info *, size_t, void *),
                           void *data) {
  if (hides_files)
    return NEXT(dl_iterate_phdr)(visit_under_alias,
                                 &(struct visitor){visit, data});
  if (!ghosts)
    return NEXT(dl_iterate_phdr)(visit, data);
  int result = NEXT(dl_iterate_phdr)(visit, data);
  bool for_runtime =
      this_thread_is_checking() || (runtime.module != _r_debug.r_map &&
                                    module_around(visit) == runtime.module);
  size_t count =
      for_runtime ? __atomic_load_n(&ghosts->count, __ATOMIC_ACQUIRE) : 0;
  for (size_t i = 0; !result && i < count; i++) {
    const struct module *ghost = &ghosts->modules[i];
    struct dl_phdr_info module = {.dlpi_addr = ghost->base,
                                  .dlpi_name = ghost->name,
                                  .dlpi_phdr = &ghost->extent,
                                  .dlpi_phnum = 1};
    result = visit(&module, sizeof module, data);
  }
  return result;
}

void modules_prepare(void) {
  (void)NEXT(dlopen), (void)NEXT(dlclose), (void)NEXT(dl_iterate_phdr);
}
