/* Task stacks: mappings whose pages are committed on first use, above a guard region. */
#pragma once

#include "base/common.h"

constexpr size_t OW_STACK_SIZE = 256 * 1024;

/* Wide enough for the probes of -fstack-clash-protection on AArch64, and for most frames of
 * libraries that were built without it. */
constexpr size_t OW_STACK_GUARD_SIZE = 64 * 1024;

/* The estimated memory of a suspended task: a page, and its share of the page tables. */
constexpr size_t OW_STACK_RESIDENT_SIZE = 5 * 1024;

/* The lowest usable address of a new stack; NULL if none can be mapped. Any thread. */
char *ow_stack_new(void);
void ow_stack_free(char *bottom);

/* How many stacks the process can have: SIZE_MAX, unless each guard costs a mapping. */
size_t ow_stack_get_capacity(void);
size_t ow_stack_get_count(void);
