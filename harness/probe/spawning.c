/* Before clang's runtimes start a symbolizer, they close every descriptor up to the limit, one call
 * each. In a container that is often a million. */
#include "probe.h"

extern long __sysconf(int name);

/* The kernel's table ends soon after the highest open descriptor. 0 if it does not say. */
static long descriptor_table_size(void) {
    char status[1024];
    int fd = open_file("/proc/self/status", O_RDONLY);
    long length = syscall(SYS_read, fd, status, sizeof status - 1);
    close_file(fd);
    if (length <= 0) return 0;
    status[length] = '\0';
    const char *field = find_text(status, status + length, "\nFDSize:\t");
    return field ? (long)read_number(field + length_of("\nFDSize:\t")) : 0;
}

EXPORT long sysconf(int name) {
    long size = name == _SC_OPEN_MAX && is_child_of_check() ? descriptor_table_size() : 0;
    return size ? size : __sysconf(name);
}
