/* Mocks of the product page's three services. Each takes 50 ms, and some products have a
 * fault. */
#include "services.h"

#include <string.h>

enum { DEFAULT_DELAY_MS = 50, SLOW_MS = 1000 };

typedef enum { NO_FAULT, SLOW_REVIEWS, FAILING_STOCK, HANGING_STOCK } fault;

typedef struct {
    const char *id, *name, *price, *review;
    int in_stock;
    fault fault;
} product;

static const product products[] = {
    {"1", "Hourglass", "24.90", "Runs out exactly when it should.", 12, NO_FAULT},
    {"2", "Egg timer", "6.50", "Worth the wait.", 140, SLOW_REVIEWS},
    {"3", "Sundial", "89.00", "No use at night.", 3, FAILING_STOCK},
    {"4", "Water clock", "310.00", "Damp but punctual.", 1, HANGING_STOCK},
};

static ow_status find_product(ow_request *req, const product **found) {
    OW_TRY(ow_sleep(DEFAULT_DELAY_MS));
    for (size_t i = 0; i < sizeof products / sizeof *products; i++) {
        *found = &products[i];
        if (strcmp(products[i].id, ow_param(req, "id")) == 0)
            return OW_OK;
    }
    return OW_NOT_FOUND;
}

static ow_status item(ow_request *req) {
    const product *found = NULL;
    OW_TRY(find_product(req, &found));
    ow_json *response = ow_json_object();
    ow_json_set(response, "id", ow_json_string(found->id));
    ow_json_set(response, "name", ow_json_string(found->name));
    ow_json_set(response, "price", ow_json_number(found->price));
    return ow_send_json(req, response);
}

static ow_status stock(ow_request *req) {
    const product *found = NULL;
    OW_TRY(find_product(req, &found));
    if (found->fault == FAILING_STOCK)
        return ow_send_status(req, 500);
    if (found->fault == HANGING_STOCK)
        OW_TRY(ow_sleep(OW_NO_TIMEOUT));
    return ow_send_json(req,
                        ow_json_set(ow_json_object(), "available", ow_json_int(found->in_stock)));
}

static ow_status reviews(ow_request *req) {
    const product *found = NULL;
    OW_TRY(find_product(req, &found));
    if (found->fault == SLOW_REVIEWS)
        OW_TRY(ow_sleep(SLOW_MS));
    return ow_send_json(req, ow_json_push(ow_json_array(), ow_json_string(found->review)));
}

void add_shop(ow_app *app) {
    ow_route(app, "GET /items/{id}", item);
    ow_route(app, "GET /stock/{id}", stock);
    ow_route(app, "GET /reviews/{id}", reviews);
}
