/* Views: Mustache templates that render JSON values as HTML. */
#ifndef OUTWAIT_VIEW_H
#define OUTWAIT_VIEW_H

#include <outwait/files.h>
#include <outwait/response.h>
#include <outwait/route.h>

typedef struct ow_views_options {
    const char *folder;          /* the view directory: the default of "views.folder" */
    const ow_embedded *embedded; /* or embedded views, used unless "views.folder" is set */
} ow_views_options;

/* Compiles every `.html` file in the directory. Call it in `main`. The name of a view, partial or
 * layout is its path without the extension. An invalid view is a startup error, reported with its
 * file and line.
 *     ow_app_views(app, .folder = "views"); */
#define ow_app_views(app, ...) ow_app_views_with(app, &(ow_views_options){__VA_ARGS__})
OW_API void ow_app_views_with(ow_app *app, const ow_views_options *options);

/* Responds with the view `name`, as text/html. It is rendered after the filters have run. Variables
 * are looked up in `model`, which may be NULL, and then in the view data. */
#define ow_view(req, name, model, ...)                                                             \
    ow_view_with(req, name, model, &(ow_send_options){__VA_ARGS__})
OW_API ow_status ow_view_with(ow_request *req, const char *name, ow_json *model,
                              const ow_send_options *options);

/* Returns the request's view data: an object that filters, actions and pages fill. */
OW_API ow_json *ow_view_data(ow_request *req);

/* Renders `source` into `*text`, strictly following the Mustache specification. `partials` is an
 * object of templates by name, or NULL. An invalid template, or one that exceeds a limit, returns
 * OW_BAD_INPUT, with the reason in ow_error. Escaping is not context-aware, so use views for
 * HTML. */
OW_API [[nodiscard]] ow_status ow_render(ow_str source, const ow_json *data,
                                         const ow_json *partials, ow_str *text);

#endif
