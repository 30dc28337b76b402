/* Shows the demo's own source. */
#include "demo.h"

#include <string.h>

extern const ow_embedded demo_sources;

static ow_status source(ow_request *req) {
    const char *name = ow_param(req, "name");
    const ow_embedded_file *file = ow_embedded_find(&demo_sources, name);
    if (!file || strstr(name, ".ini")) /* the settings may have been given a secret */
        return ow_reject(req, 404, "the demo has no file %s", name);
    ow_json *model = ow_json_object();
    ow_json_set(model, "name", ow_json_string(name));
    ow_json_set(model, "code", ow_json_str(file->content));
    return ow_view(req, "source", model);
}

void add_source(ow_app *app) {
    ow_route(app, "GET /source/{name...}", source);
    ow_openapi(app, "/openapi.json", .title = "Outwait demo");
}
