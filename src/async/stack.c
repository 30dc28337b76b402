/* Stacks and their guards.
 *
 * MADV_GUARD_INSTALL (Linux 6.13) marks a guard in the page table, so neighbouring stacks share one
 * mapping. mprotect makes two mappings of each stack, and vm.max_map_count limits their number. */
#include "async/stack.h"

#include "async/valgrind.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#ifndef MADV_GUARD_INSTALL
#define MADV_GUARD_INSTALL 102
#endif

constexpr size_t MAPPING_SIZE = OW_STACK_GUARD_SIZE + OW_STACK_SIZE;

static pthread_once_t probe_once = PTHREAD_ONCE_INIT;
static bool has_madvise_guards;
static size_t capacity;
static atomic_size_t count;

/* Since Linux 6.7 MAP_STACK keeps huge pages out, which would make merged stacks all resident. */
static char *map_stack(void) {
    char *mapping = mmap(NULL, MAPPING_SIZE, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    return mapping == MAP_FAILED ? NULL : mapping;
}

/* qemu-user reports success and installs nothing, so have the kernel try to read the guard. */
static bool probe_madvise_guards(void) {
    char *mapping = map_stack();
    if (!mapping)
        return false;
    bool is_supported = madvise(mapping, OW_STACK_GUARD_SIZE, MADV_GUARD_INSTALL) == 0 &&
                        access(mapping, F_OK) != 0 && errno == EFAULT;
    munmap(mapping, MAPPING_SIZE);
    return is_supported;
}

static size_t read_max_map_count(void) {
    char text[32] = "65530";
    FILE *file = fopen("/proc/sys/vm/max_map_count", "re");
    if (file) {
        (void)!fgets(text, sizeof text, file);
        (void)fclose(file);
    }
    return strtoul(text, NULL, 10);
}

static void probe_kernel(void) {
    /* Valgrind does not support MADV_GUARD_INSTALL guards, and crashes when it reads one. */
    has_madvise_guards = !RUNNING_ON_VALGRIND && probe_madvise_guards();
    /* A sixteenth of the mappings is left for malloc, threads and libraries. */
    capacity = has_madvise_guards ? SIZE_MAX : read_max_map_count() / 16 * 15 / 2;
}

size_t ow_stack_get_capacity(void) {
    pthread_once(&probe_once, probe_kernel);
    return capacity;
}

size_t ow_stack_get_count(void) {
    return atomic_load_explicit(&count, memory_order_relaxed);
}

static bool install_guard(char *mapping) {
    if (!has_madvise_guards)
        return mprotect(mapping, OW_STACK_GUARD_SIZE, PROT_NONE) == 0;
    return madvise(mapping, OW_STACK_GUARD_SIZE, MADV_GUARD_INSTALL) == 0;
}

char *ow_stack_new(void) {
    char *mapping = atomic_fetch_add(&count, 1) < ow_stack_get_capacity() ? map_stack() : NULL;
    if (mapping && install_guard(mapping))
        return mapping + OW_STACK_GUARD_SIZE;
    if (mapping)
        munmap(mapping, MAPPING_SIZE);
    atomic_fetch_sub(&count, 1);
    return NULL;
}

void ow_stack_free(char *bottom) {
    /* Unmapping splits a shared mapping, which fails if vm.max_map_count is reached. */
    if (munmap(bottom - OW_STACK_GUARD_SIZE, MAPPING_SIZE) != 0)
        (void)madvise(bottom, OW_STACK_SIZE, MADV_DONTNEED);
    atomic_fetch_sub(&count, 1);
}
