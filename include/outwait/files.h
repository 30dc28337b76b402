/* Static files, served from a directory or embedded in the executable. */
#ifndef OUTWAIT_FILES_H
#define OUTWAIT_FILES_H

#include <outwait/route.h>

typedef struct ow_embedded_file {
    const char *name; /* relative path, with slashes */
    ow_str content;   /* NUL-terminated */
    uint64_t hash;    /* of the content */
} ow_embedded_file;

/* A directory embedded in the executable. In CMake, outwait_embed(shop assets public) defines
 *     extern const ow_embedded assets; */
typedef struct ow_embedded {
    const ow_embedded_file *files; /* sorted by name, in strcmp order */
    size_t count;
} ow_embedded;

/* Returns the file named `name`, which has static lifetime, or NULL. Any thread. */
OW_API const ow_embedded_file *ow_embedded_find(const ow_embedded *directory, const char *name);

typedef struct ow_static_options {
    const char *folder; /* a directory, relative to the working directory; or set `embedded` */
    const ow_embedded *embedded;
    const char *cache_control;       /* "no-cache" by default: browsers revalidate (304) */
    const ow_filter *const *filters; /* as for a controller */
} ow_static_options;

/* Serves a directory's files under `prefix`, like ow_send_file, except that a change to a file may
 * take 500 ms to become visible. Call it in `main`. The strings are copied.
 *     ow_static(app, "/assets", .folder = "public"); */
#define ow_static(where, prefix, ...)                                                              \
    ow_static_with(OW_WHERE_(where), prefix, &(ow_static_options){__VA_ARGS__})
OW_API void ow_static_with(ow_controller *parent, const char *prefix,
                           const ow_static_options *options);

#endif
