/* A library to preload, which rejects MADV_GUARD_INSTALL as kernels before Linux 6.13 do.
 * $MAX_MAP_COUNT, if it is set, overrides vm.max_map_count. */
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { GUARD_INSTALL = 102 };

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
[[gnu::visibility("default")]] int madvise(void *address, size_t size, int advice) {
    if (advice != GUARD_INSTALL)
        return (int)syscall(SYS_madvise, address, size, advice);
    errno = EINVAL;
    return -1;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
[[gnu::visibility("default")]] FILE *fopen(const char *path, const char *mode) {
    char *count = getenv("MAX_MAP_COUNT");
    if (count && strcmp(path, "/proc/sys/vm/max_map_count") == 0)
        return fmemopen(count, strlen(count), "r");
    return ((typeof(fopen) *)dlsym(RTLD_NEXT, "fopen"))(path, mode);
}
