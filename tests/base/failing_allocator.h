/* Makes one allocation fail. A test that includes this must wrap malloc, calloc and realloc. */
#pragma once

#include <stddef.h>

/* Counts down to the allocation that fails: 1 is the next, and 0 is none. */
static int failing_allocation;

static bool should_fail_allocation(void) {
    return failing_allocation && --failing_allocation == 0;
}

void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *memory, size_t size);

void *__wrap_malloc(size_t size) {
    return should_fail_allocation() ? NULL : __real_malloc(size);
}

void *__wrap_calloc(size_t count, size_t size) {
    return should_fail_allocation() ? NULL : __real_calloc(count, size);
}

void *__wrap_realloc(void *memory, size_t size) {
    return should_fail_allocation() ? NULL : __real_realloc(memory, size);
}
