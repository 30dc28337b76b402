/* These run in-process against a mock catalog, on virtual time: no socket, and no waiting. */
#include "../src/app.h"

#include <string.h>

static ow_status expect_page(int status, const char *text, int64_t ms) {
    int64_t start = ow_now_ms();
    ow_future *reply = ow_test_request("/products/7");
    OW_TRY(ow_await(reply));

    int64_t took = ow_now_ms() - start;
    const char *page = ow_result_body(reply).data;
    if (ow_result_code(reply) != status || !strstr(page, text) || took != ms)
        return ow_fail(OW_FAILED, "got %d after %d ms: %s", ow_result_code(reply), (int)took, page);
    return OW_OK;
}

static void mock_catalog(int64_t item_ms, int64_t reviews_ms) {
    ow_test_reply(catalog, "GET /items/{id}", .text = "{\"name\": \"Mug\"}", .delay_ms = item_ms);
    ow_test_reply(catalog, "GET /stock/{id}", .text = "{\"count\": 3}", .delay_ms = 100);
    ow_test_reply(catalog, "GET /reviews/{id}", .text = "[\"Sturdy\"]", .delay_ms = reviews_ms);
}

static ow_status three_calls_take_the_time_of_one(void *) {
    mock_catalog(100, 100);
    return expect_page(200, "Sturdy", 100);
}

static ow_status late_reviews_are_left_out(void *) {
    mock_catalog(100, 60000);
    return expect_page(200, "No reviews", 150);
}

static ow_status a_silent_catalog_gives_504(void *) {
    mock_catalog(OW_NO_TIMEOUT, 100);
    return expect_page(504, "", 2000);
}

static int fails(ow_task_fn *test) {
    ow_app *app = ow_test_app();
    declare(app);
    return ow_test_run(app, test, NULL) != OW_OK;
}

int main(void) {
    return fails(three_calls_take_the_time_of_one) + fails(late_reviews_are_left_out) +
           fails(a_silent_catalog_gives_504);
}
