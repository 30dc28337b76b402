/* Files that are compiled into the program. */
#include <outwait/files.h>

#include <stdlib.h>
#include <string.h>

static int compare_name(const void *name, const void *file) {
    return strcmp(name, ((const ow_embedded_file *)file)->name);
}

const ow_embedded_file *ow_embedded_find(const ow_embedded *directory, const char *name) {
    if (!directory || !directory->count || !name)
        return NULL;
    return bsearch(name, directory->files, directory->count, sizeof *directory->files,
                   compare_name);
}
