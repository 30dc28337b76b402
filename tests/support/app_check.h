/* Tests that declare an application and send it requests through the test kit. */
#pragma once

#include "support/task_check.h"

#include <outwait.h>

/* Defines the cmocka test `name`. `declare(app)` registers the routes, and the body that follows is
 * the task of ow_test_run. */
#define APP_TEST(name, declare)                                                                    \
    TEST_IN_TASK(name, ow_app *app = ow_test_app(); declare(app);                                  \
                 assert_outcome(ow_test_run(app, name##_task, NULL), OW_OK))

/* As ow_test_request, and waits for the response. */
#define await_response(...) await_success(ow_test_request(__VA_ARGS__))

static inline ow_future *await_success(ow_future *future) {
    CHECK_OK(ow_await(future));
    return future;
}

static inline ow_future *await_settled(ow_future *future) {
    CHECK_OK(ow_await_settled(future));
    return future;
}

#define CHECK_CODE(response, code) CHECK_INT(ow_result_code(response), code)

/* Checks that `response` has the status `code` and exactly the body `body`. */
#define CHECK_RESPONSE(response, code, body)                                                       \
    do {                                                                                           \
        const ow_future *checked_response = (response);                                            \
        CHECK_CODE(checked_response, code);                                                        \
        CHECK_TEXT(ow_result_body(checked_response).data, body);                                   \
    } while (0)
