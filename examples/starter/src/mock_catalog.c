/* Mocks the catalog, so that the application works with nothing else running. Delete this file and
 * the call to it once outwait.ini names a real service. */
#include "app.h"

static ow_status respond_slowly(ow_request *req) {
    OW_TRY(ow_sleep(50));
    return ow_send_text(req, ow_state(req), .content_type = "application/json");
}

void add_mock_catalog(ow_app *app) {
    static char item[] = "{\"name\": \"Teapot\", \"price\": 24.50}";
    static char stock[] = "{\"count\": 12}";
    static char reviews[] = "[\"Pours well.\", \"Short and stout.\"]";
    ow_route(app, "GET /mock/items/{id}", respond_slowly, .state = item);
    ow_route(app, "GET /mock/stock/{id}", respond_slowly, .state = stock);
    ow_route(app, "GET /mock/reviews/{id}", respond_slowly, .state = reviews);
}
