/* Reading control groups' files. One that is missing, or says "max", sets no limit. */
#include "base/memory/cgroup.h"

#include "base/str.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    const char *controller; /* as the membership file lists it; version 2 lists none */
    const char *directory;  /* of the hierarchy, relative to the mount root */
    const char *limit_file;
} cgroup_hierarchy;

static const cgroup_hierarchy hierarchies[] = {
    {"memory", "/memory", "memory.limit_in_bytes"},
    {"", "", "memory.max"},
};

/* Omits the newline. */
static bool read_line(FILE *file, char line[static PATH_MAX]) {
    if (!fgets(line, PATH_MAX, file))
        return false;
    line[strcspn(line, "\n")] = '\0';
    return true;
}

static bool read_first_line(const char *path, char line[static PATH_MAX]) {
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    bool found = read_line(file, line);
    (void)fclose(file);
    return found;
}

static bool has_controller(ow_str controllers, const char *name) {
    do {
        if (ow_str_equal(ow_str_cut(&controllers, ','), ow_str_of(name)))
            return true;
    } while (controllers.len);
    return false;
}

/* Each line of `membership` is ID:CONTROLLERS:GROUP. Returns the GROUP of `controller`, which
 * points into `line`, or "" for the root group if no line has it. */
static ow_str find_group(const char *membership, const char *controller,
                         char line[static PATH_MAX]) {
    ow_str group = OW_STR("");
    FILE *file = fopen(membership, "re");
    if (!file)
        return group;
    while (!group.len && read_line(file, line)) {
        ow_str fields = ow_str_of(line);
        (void)ow_str_cut(&fields, ':');
        if (fields.len && has_controller(ow_str_cut(&fields, ':'), controller) && fields.len)
            group = fields;
    }
    (void)fclose(file);
    return group;
}

static uint64_t read_limit(const char *root, const cgroup_hierarchy *hierarchy, ow_str group) {
    char path[PATH_MAX], line[PATH_MAX];
    int64_t bytes = 0;
    bool limited = snprintf(path, sizeof path, "%s%s%.*s/%s", root, hierarchy->directory,
                            OW_STR_ARGS(group), hierarchy->limit_file) < PATH_MAX &&
                   read_first_line(path, line) && ow_str_to_int(ow_str_of(line), &bytes);
    return limited ? (uint64_t)bytes : UINT64_MAX;
}

uint64_t ow_cgroup_get_memory_limit(const char *membership, const char *root) {
    uint64_t min_limit = UINT64_MAX;
    for (size_t i = 0; i < OW_ARRAY_SIZE(hierarchies); i++) {
        char line[PATH_MAX];
        ow_str group = find_group(membership, hierarchies[i].controller, line);
        /* A prefix that ends before a slash is an ancestor. */
        for (size_t len = 0; len <= group.len; len++) {
            if (len < group.len && group.data[len] != '/')
                continue;
            uint64_t limit = read_limit(root, &hierarchies[i], (ow_str){group.data, len});
            min_limit = OW_MIN(min_limit, limit);
        }
    }
    return min_limit;
}

uint64_t ow_read_total_memory(const char *meminfo_path) {
    static const char label[] = "MemTotal:";
    char line[PATH_MAX];
    uint64_t kilobytes = 0;
    if (read_first_line(meminfo_path, line) && ow_cstr_starts_with(line, label))
        kilobytes = strtoull(line + strlen(label), NULL, 10);
    return kilobytes ? kilobytes * 1024
                     : (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
}
