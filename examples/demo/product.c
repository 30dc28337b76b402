/* A product page that merges three services and the database. Reviews are optional: the page is
 * served without them if they fail or are slow. */
#include "demo.h"

static ow_upstream *catalog, *warehouse, *opinions;

static ow_status product(ow_request *req) {
    const char *id = ow_param(req, "id");

    /* All four start now. Each {} is percent-encoded, and $1 is bound. */
    ow_future *item = ow_call(catalog, ow_url("/items/{}", id), .expect = {404});
    ow_future *stock = ow_call(warehouse, ow_url("/stock/{}", id), .expect = {404});
    ow_future *reviews = ow_optional(ow_get(opinions, "/reviews/{}", id), 150);
    ow_future *tip = ow_sql(store, "SELECT text FROM tip WHERE product = $1", id);

    /* A required failure cancels the rest, and answers 502 or 504. */
    OW_TRY(ow_await_all(item, stock, reviews, tip));
    if (ow_result_code(item) == 404)
        return ow_reject(req, 404, "there is no product %s", id);

    ow_json *model = ow_json_object();
    ow_json_set(model, "item", ow_result_json(item));
    ow_json_set(model, "stock", ow_result_code(stock) == 404 ? NULL : ow_result_json(stock));
    ow_json_set(model, "reviews", ow_result_json(reviews)); /* null if it failed or was late */
    ow_json_set(model, "tip", ow_json_get(ow_result_row(tip), "text"));
    return render_view(req, "product", model);
}

void add_product(ow_app *app) {
    catalog = ow_app_upstream(app, "catalog"); /* their URLs are in outwait.ini */
    warehouse = ow_app_upstream(app, "warehouse");
    opinions = ow_app_upstream(app, "opinions");
    ow_route(app, "GET /products/{id}", product, .timeout_ms = 2000,
             .summary = "A product, its stock and its reviews");
}
