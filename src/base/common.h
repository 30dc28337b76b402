/* The few macros that every part of the library uses. */
#pragma once

#include <outwait/status.h>

#define OW_ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define OW_MIN(a, b) ((a) < (b) ? (a) : (b))
#define OW_MAX(a, b) ((a) > (b) ? (a) : (b))

/* The struct of `type` whose `member` is at `pointer`. */
#define OW_CONTAINER_OF(pointer, type, member)                                                     \
    ((type *)(void *)((char *)(pointer) - offsetof(type, member)))

#define OW_COLD [[gnu::cold, gnu::noinline]]
#define OW_FLATTEN [[gnu::flatten]] /* for a tight loop: all that it calls is inlined */

/* Calls `function(argc, argv)` before the program's own constructors, whose priorities start at
 * 101. glibc passes those arguments to what is in this section. A function marked as a constructor
 * loses them when link-time optimization merges it with another. */
#define OW_BEFORE_MAIN(function)                                                                   \
    [[gnu::used, gnu::section(".init_array.00100")]] static void (*function##_hook)(               \
        int, char **) = function

#define OW_ASAN __has_feature(address_sanitizer)
#define OW_TSAN __has_feature(thread_sanitizer)
#define OW_SANITIZED (OW_ASAN + OW_TSAN > 0)
