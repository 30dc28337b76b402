/* The application: a page that is made of three calls to an upstream, all in flight at once. */
#include "app.h"

extern const ow_embedded views; /* the directory views/, compiled in */

ow_upstream *catalog;

static ow_status home(ow_request *req) {
    return ow_redirect(req, "/products/1");
}

static ow_status product(ow_request *req) {
    const char *id = ow_param(req, "id");

    ow_future *item = ow_get(catalog, "/items/{}", id); /* starts now; {} is percent-encoded */
    ow_future *stock = ow_get(catalog, "/stock/{}", id);
    ow_future *reviews = ow_optional(ow_get(catalog, "/reviews/{}", id), 150);

    OW_TRY(ow_await_all(item, stock, reviews)); /* a failure cancels the rest: 502 or 504 */

    ow_json *model = ow_json_object();
    ow_json_set(model, "item", ow_result_json(item));
    ow_json_set(model, "stock", ow_result_json(stock));
    ow_json_set(model, "reviews", ow_result_json(reviews)); /* null if it failed or was late */
    return ow_view(req, "product", model);
}

void declare(ow_app *app) {
    catalog = ow_app_upstream(app, "catalog"); /* its URL is in outwait.ini */
    ow_app_views(app, .embedded = &views);
    ow_use(app, &ow_handle_error);
    ow_route(app, "GET /", home);
    ow_route(app, "GET /products/{id}", product, .timeout_ms = 2000);
    add_mock_catalog(app);
}
