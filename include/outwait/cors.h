/* Cross-origin resource sharing (CORS): lets pages on other origins call routes and read the
 * responses. */
#ifndef OUTWAIT_CORS_H
#define OUTWAIT_CORS_H

#include <outwait/app.h>
#include <outwait/filter.h>

/* Each list is comma-separated. */
typedef struct ow_cors_options {
    const char *origins; /* such as "https://shop.example", or "*" for any */
    const char *setting; /* a setting that lists the origins; `origins` is its default */
    bool credentials;    /* allows requests with the user's cookies; not with "*" */
    const char *headers; /* allowed request headers; any by default */
    const char *expose;  /* response headers that scripts may read, beyond the safelisted ones */
} ow_cors_options;

/* Returns the built-in CORS filter. A preflight request for one of its routes is handled before any
 * filter runs. If a route has two, the inner one applies. Call it in `main`. The result lives as
 * long as the application, and invalid options are a startup error.
 *     ow_use(app, ow_cors(app, .origins = "https://shop.example")); */
#define ow_cors(app, ...) ow_cors_with(app, &(ow_cors_options){__VA_ARGS__})
OW_API const ow_filter *ow_cors_with(ow_app *app, const ow_cors_options *options);

#endif
