/* Static files, if STATIC_DIR names a directory. */
#include "probe.h"

#include <stdlib.h>

void probe_static_routes(ow_app *app) {
    const char *directory = getenv("STATIC_DIR");
    if (directory)
        ow_static(app, "/static", .folder = directory);
}
