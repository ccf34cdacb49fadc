/* Tests of base/files.c, base/log_paths.c and base/procfs.c. */
#include "base/files.h"
#include "base/log_paths.h"
#include "base/procfs.h"
#include "tests/runner.h"

#include <glob.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>

TEST(an_opened_file_does_not_survive_exec) {
  int fd = open_file("new", O_WRONLY | O_CREAT);
  EXPECT(fcntl(fd, F_GETFD) == FD_CLOEXEC);
  EXPECT(file_allows("new", F_OK) && !file_allows("new", X_OK));
  EXPECT(open_file("absent", O_RDONLY) < 0);
}

TEST(write_and_close_writes_all_parts) {
  int fd = open_file("log", O_WRONLY | O_CREAT);
  struct iovec parts[] = {{"ab", 2}, {"", 0}, {"c", 1}};
  EXPECT(write_and_close(fd, parts, 3));
  EXPECT(lowest_free_descriptor() == fd);
  EXPECT_TEXT(file_text("log"), "abc");
}

TEST(a_write_past_the_size_limit_fails_without_a_signal) {
  int fd = open_file("log", O_WRONLY | O_CREAT);
  signal(SIGXFSZ, SIG_DFL);
  EXPECT(setrlimit(RLIMIT_FSIZE, &(struct rlimit){2, 2}) == 0);
  struct iovec part = {"abc", 3};
  /* The first write is cut short, and the second is refused. */
  EXPECT(!write_whole(fd, &part, 1));
  EXPECT(!write_whole(fd, &part, 1));
  sigset_t blocked;
  sigprocmask(SIG_BLOCK, NULL, &blocked);
  EXPECT(!sigismember(&blocked, SIGXFSZ));
}

TEST(a_link_target_always_ends_in_a_nul) {
  EXPECT(symlink("target", "link") == 0);
  char target[4];
  EXPECT(read_link("link", target, sizeof target));
  EXPECT_TEXT(target, "tar");
  EXPECT(!read_link("absent", target, sizeof target));
  EXPECT_TEXT(target, "");
}

TEST(a_descriptor_path_leads_to_the_open_file) {
  WRITE_FILE("file", "content");
  char path[DESCRIPTOR_PATH_MAX];
  descriptor_path(open_file("file", O_PATH), path);
  EXPECT_TEXT(file_text(path), "content");
}

TEST(a_file_is_mapped_whole_or_not_at_all) {
  int free_before = lowest_free_descriptor();
  WRITE_FILE("file", "a\0b");
  WRITE_FILE("empty", "");
  struct mapped_file file = map_file("file");
  EXPECT(file.end - file.start == 3 && file.end[-1] == 'b');
  unmap_file(file);
  EXPECT(!map_file("empty").start && !map_file("absent").start);
  EXPECT(!map_file(".").start);
  EXPECT(lowest_free_descriptor() == free_before);
}

TEST(each_retired_log_gets_a_name_of_its_own) {
  activate_probe();
  const char *log = formatted("report.%d", getpid());
  WRITE_FILE(log, "first");
  retire_log("report");
  WRITE_FILE(log, "second");
  retire_log("report");
  retire_log("report");
  EXPECT(!file_allows(log, F_OK));
  glob_t retired;
  EXPECT(glob(formatted("%s.*", log), 0, NULL, &retired) == 0);
  EXPECT(retired.gl_pathc == 2);
}

TEST(mapping_around_gives_the_bounds_of_a_mapping) {
  size_t page = (size_t)getpagesize();
  char *middle = (char *)map_memory(3 * page) + page;
  EXPECT(mprotect(middle, page, PROT_READ) == 0);
  struct address_range range = mapping_around((uintptr_t)middle + 1);
  EXPECT(range.start == (uintptr_t)middle && range.end == range.start + page);
  EXPECT(mapping_around(1).end == 0);
}

TEST(mappings_finds_each_readable_one_among_many) {
  enum { PAGES = 3001 };
  size_t page = (size_t)getpagesize();
  uintptr_t start = (uintptr_t)map_memory(PAGES * page);
  for (size_t i = 0; i < PAGES; i += 2) {
    EXPECT(mprotect((void *)(start + i * page), page, PROT_NONE) == 0);
  }
  struct mappings *mappings = mappings_read();
  for (size_t i = 0; i < PAGES; i++) {
    uintptr_t address = start + i * page;
    EXPECT(mappings_find(mappings, address).end ==
           (i % 2 ? address + page : 0));
  }
  mappings_free(mappings);
}

TEST(status_number_reads_only_a_whole_field) {
  EXPECT(status_number("Threads") == 1);
  EXPECT(status_number("hreads") == 0);
}

TEST(memory_that_a_copy_would_lack_is_noticed) {
  size_t page = (size_t)getpagesize();
  void *memory = map_memory(page);
  EXPECT(!withholds_memory_from_copies());
  EXPECT(madvise(memory, page, MADV_DONTFORK) == 0);
  EXPECT(withholds_memory_from_copies());
}
