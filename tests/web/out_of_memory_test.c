/* The pipeline when memory or stacks run out. Under AddressSanitizer, where every allocation in an
 * arena is a malloc, fail_each_allocation reaches each of them. */
#include "base/failing_allocator.h"
#include "base/memory/block.h"
#include "support/app_check.h"

/* wrap: malloc calloc realloc ow_stack_new */
static bool fail_stack_allocation;
char *__real_ow_stack_new(void);
char *__wrap_ow_stack_new(void) {
    return fail_stack_allocation ? NULL : __real_ow_stack_new();
}

static int allocation_to_fail, cleanup_count;

static void count_cleanup(void *) {
    cleanup_count++;
}

static ow_status arm_allocation_failure(ow_request *, void *) {
    ow_status status = ow_defer(count_cleanup, NULL);
    failing_allocation = allocation_to_fail;
    return status;
}

static ow_status finish_pair(ow_future *, void *req) {
    return ow_pair_finish(req);
}

static ow_status start_pair(ow_request *req) {
    ow_set_item(req, "item", &allocation_to_fail);
    ow_pair_set_text(req, "text", "words");
    ow_pair_track(req, "slow", ow_delay(100));
    ow_begin(ow_delay(1), finish_pair, req);
    return OW_OK;
}

static ow_status send_redirect(ow_request *req) {
    return ow_redirect(req, ow_url("/{}", ow_pair_text(req, "text")));
}

static ow_status reject_request(ow_request *req) {
    return ow_reject(req, 409, "%s", ow_pair_text(req, "text"));
}

static void declare_routes(ow_app *app) {
    ow_use(app, &(ow_filter){.authorize = arm_allocation_failure});
    ow_use(app, &ow_handle_error);
    ow_route_pair(app, "/redirect", start_pair, send_redirect);
    ow_route_pair(app, "/reject", start_pair, reject_request);
    allocation_to_fail = cleanup_count = 0;
}

static void fail_each_allocation(const char *path, int expected_code) {
    bool reached = true;
    for (allocation_to_fail = 1; reached; allocation_to_fail++) {
        cleanup_count = 0;
        ow_future *response = ow_test_request(path);
        ow_status status = ow_await(response);
        reached = !failing_allocation;
        failing_allocation = 0;
        int actual_code = ow_result_code(response);
        CHECK(actual_code == expected_code ||
              (reached && (actual_code == 503 || status == OW_NO_MEMORY)));
        CHECK_OK(ow_sleep(1));
        CHECK_INT(cleanup_count, 1);
    }
}

APP_TEST(whichever_allocation_fails_the_request_gets_a_response_and_is_released, declare_routes) {
    fail_each_allocation("/redirect", 303);
    fail_each_allocation("/reject", 409);
}

APP_TEST(with_no_stack_for_it_or_its_error_hooks_a_request_gets_503, declare_routes) {
    fail_stack_allocation = true;
    ow_future *response = await_response("/redirect");
    fail_stack_allocation = false;
    CHECK_CODE(response, 503);
    CHECK_TEXT(ow_result_header(response, "Retry-After"), "1");
}

APP_TEST(a_test_request_with_no_memory_for_its_body_reports_it, declare_routes) {
    static char body[2 * OW_BLOCK_SMALL];
    ow_blocks_set_limit(ow_blocks_get_allocated_bytes() +
                        sizeof body * 3 / 2); /* fits only the caller's copy */
    ow_future *response = ow_test_request("/reject", .method = "POST", .body = {body, sizeof body});
    ow_status status = ow_await(response);
    ow_blocks_set_limit(SIZE_MAX);
    CHECK_OK(status);
    CHECK_CODE(response, 503);
    CHECK(strstr(ow_result_body(response).data, ow_status_message(OW_NO_MEMORY)));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(whichever_allocation_fails_the_request_gets_a_response_and_is_released),
        cmocka_unit_test(with_no_stack_for_it_or_its_error_hooks_a_request_gets_503),
        cmocka_unit_test(a_test_request_with_no_memory_for_its_body_reports_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
