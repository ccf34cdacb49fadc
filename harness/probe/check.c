/* Runs the leak check into a file of its own, with the canary where one is due. */
#include "probe.h"

#include <stdlib.h>
#include <sys/stat.h>

enum {
    /* A dangling pointer of the program's may keep a block alive, so there are several, of a rare size. */
    CANARY_BLOCKS = 12,
    CANARY_BYTES = 90007,
    STACK_CAP = 5000, /* the runtime drops further stacks before it applies any rule */
    MAX_ROUNDS = 64,
};

static void *volatile sink;
static bool canary_planted;
static uint64_t suppressed_objects; /* the runtime's table is cumulative too */
static _Atomic pid_t checking_thread;
static _Atomic int check_fd = -1;
static _Atomic bool has_scanned; /* in an earlier round of the present check */

/* Its name is the pattern of the last generated leak rule (suppressions/generate.rs). */
EXPORT NOINLINE void hrn_q7_cnry(void);
void hrn_q7_cnry(void) {
    for (volatile int block = 0; block < CANARY_BLOCKS; block++) sink = malloc(CANARY_BYTES);
    sink = NULL;
}

static uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t length) {
    for (size_t i = 0; i < length; i++) hash = (hash ^ ((const unsigned char *)bytes)[i]) * 0x100000001b3;
    return hash;
}

/* The file that exists once a canary was seen with these options, this runtime and these built-in rules. */
static void proof_path(struct text *path, const char *built_in_rules) {
    struct stat file;
    const char *name = module_path(runtime.module);
    uint64_t hash = hash_bytes(0xcbf29ce484222325, name, length_of(name));
    hash = hash_bytes(hash, built_in_rules, length_of(built_in_rules));
    if (syscall(SYS_newfstatat, AT_FDCWD, name, &file, 0) == 0) hash = hash_bytes(hash, &file.st_mtim, sizeof file.st_mtim);
    text_add(path, settings.proof_prefix);
    text_add_number(path, hash);
}

struct round {
    uint64_t suppressed_objects;
    uint64_t canary_blocks;
};

static struct round read_table(const char *path) {
    struct round round = {0, 0};
    struct mapped_file file = map_file(path);
    const char *line = find_text(file.start, file.end, "\nSuppressions used:\n");
    for (const char *end; line && (end = find_text(line + 1, file.end, "\n")) && line[1] != '-'; line = end) {
        round.suppressed_objects += read_number(line + 1);
        if (find_text(line, end + 1, " ^hrn_q7_cnry$\n")) round.canary_blocks = read_number(line + 1);
    }
    unmap_file(file);
    return round;
}

static bool run_round(struct round *round) {
    char buffer[LOG_PATH_MAX];
    struct text path = TEXT_IN(buffer);
    unique_log_path(&path, "leak-check");
    int opened = logs_create(buffer);
    if (opened < 0) return false;
    /* The runtime would take 1 or 2 for the standard streams. */
    int fd = (int)syscall(SYS_fcntl, opened, F_DUPFD_CLOEXEC, 3);
    close_file(opened);
    if (fd < 0) return false;

    record("checking", base_name(buffer));
    logs_divert(fd);
    check_fd = fd;
    wipe_stack();
    wipe_vector_registers();
    bool found_leaks = runtime.check_leaks();
    has_scanned = true;
    check_fd = -1;
    logs_restore();
    logs_confirm_check(buffer, found_leaks);
    *round = read_table(buffer);
    return true;
}

static bool allocator_is_intercepted(void) {
    void *volatile block = malloc(1);
    bool owned = runtime.owns && runtime.owns(block);
    free(block);
    return owned;
}

/* A rule that matches this path matches every allocation below main. */
static void record_main_source(void) {
    static char source[PATH_MAX];
    if (!process.main || !runtime.symbolize) return;
    runtime.symbolize((char *)process.main + 1, "%s", source, sizeof source);
    record("main-source", source);
}

static const char *built_in_rules(void) {
    const char *rules = runtime.built_in_rules ? runtime.built_in_rules() : NULL;
    return rules ? rules : "";
}

void plant_canary_if_due(void) {
    char buffer[LOG_PATH_MAX];
    struct text proof = TEXT_IN(buffer);
    if (!settings.prove_leak_check || canary_planted) return;
    proof_path(&proof, built_in_rules());
    if (!process.needs_own_canary && file_allows(buffer, F_OK)) return;
    hrn_q7_cnry();
    canary_planted = true;
}

static void publish_proof(void) {
    char buffer[LOG_PATH_MAX];
    struct text proof = TEXT_IN(buffer);
    proof_path(&proof, built_in_rules());
    close_file(open_file(buffer, O_WRONLY | O_CREAT));
}

static void check_until_complete(void) {
    if (*built_in_rules()) record("built-in-rules", built_in_rules());
    if (!allocator_is_intercepted()) record("not-intercepted", "");
    threads_keep_inherited_stacks();
    plant_canary_if_due();
    record("canary", canary_planted ? "planted" : "proven");

    /* A later round skips the stacks that an earlier one suppressed, and so gets past the cap. */
    struct round round;
    for (int rounds = 1;; rounds++) {
        if (!run_round(&round)) return;
        uint64_t newly_suppressed = round.suppressed_objects - suppressed_objects;
        suppressed_objects = round.suppressed_objects;
        if (newly_suppressed < STACK_CAP) break;
        if (rounds == MAX_ROUNDS) {
            record("capped", "");
            break;
        }
    }
    if (round.suppressed_objects > round.canary_blocks) record_main_source();
    if (round.canary_blocks && !process.needs_own_canary) publish_proof();
    record("checked", "");
}

void check_leaks(void) {
    checking_thread = current_tid();
    check_until_complete();
    checking_thread = 0;
    has_scanned = false;
}

/* One round, off the record, in a process that is about to end. */
void check_into(int fd) {
    checking_thread = current_tid();
    runtime.set_report_fd((void *)(intptr_t)fd);
    wipe_vector_registers();
    runtime.check_leaks();
    static const char done[] = "snapshot complete\n";
    syscall(SYS_write, fd, done, sizeof done - 1);
}

bool this_thread_is_checking(void) { return checking_thread && checking_thread == current_tid(); }

/* The runtime's first line comes once it holds the allocator's locks. */
bool check_has_stopped_the_world(void) {
    return has_scanned || (check_fd >= 0 && syscall(SYS_lseek, check_fd, 0L, SEEK_END) > 0);
}

void check_reset_after_fork(void) { checking_thread = 0; }
