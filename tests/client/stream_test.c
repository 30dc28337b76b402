/* Streamed responses and pipes, with mock upstreams on virtual time. */
#include "support/app_check.h"

static ow_upstream *files;

static ow_status pipe_response(ow_request *req) {
    const char *coding = ow_query(req, "coding");
    OW_TRY(ow_add_header(req, "Content-Language", "en"));
    return ow_pipe(req,
                   ow_call(files, "/file", .method = ow_method(req), .stream = true,
                           .expect = {404}, .idle_ms = ow_query_int(req, "idle", 0, -1, INT32_MAX),
                           .headers = ow_headers("Accept-Encoding", coding)),
                   .pass = {"ETag"});
}

static ow_status ignore_failure(ow_request *req) {
    (void)!pipe_response(req);
    return OW_OK;
}

static void declare_routes(ow_app *app) {
    files = ow_app_upstream(app, "files");
    ow_app_default(app, "upstream.files.max_reply", "8");
    ow_route(app, "/pipe", pipe_response);
    ow_route(app, "/careless", ignore_failure);
}

#define CHECK_CHUNK(call, text)                                                                    \
    do {                                                                                           \
        ow_str read;                                                                               \
        CHECK_OK(ow_read_reply(call, &read));                                                      \
        CHECK_TEXT(read.data, text);                                                               \
    } while (0)

APP_TEST(a_streamed_body_has_no_limit_and_requests_no_coding, declare_routes) {
    ow_test_script *script = ow_test_reply(files, "GET /file", .text = "longer than eight");
    ow_future *call = ow_call(files, "/file", .stream = true);
    CHECK_CHUNK(call, "longer than eight");
    CHECK_CHUNK(call, "");
    CHECK_CHUNK(call, "");
    CHECK_TEXT(ow_test_call_header(ow_test_call_at(script, 0), "Accept-Encoding"), "identity");
    CHECK_STATUS(ow_await(ow_get(files, "/file")), OW_REPLY_TOO_LARGE);
}

APP_TEST(retries_and_redirects_come_before_the_head, declare_routes) {
    ow_test_reply(files, "GET /old", .status = 503, .text = "busy");
    ow_test_reply(files, "GET /old", .status = 302, .text = "moved",
                  .headers = ow_headers("Location", "/new"));
    ow_test_reply(files, "GET /new", .text = "longer than eight");
    CHECK_CHUNK(ow_call(files, "/old", .stream = true, .redirects = 1), "longer than eight");
}

APP_TEST(a_response_that_may_be_a_failure_is_buffered, declare_routes) {
    ow_test_reply(files, "GET /file", .status = 500, .text = "broken");
    ow_str chunk;
    ow_future *call = ow_optional(ow_call(files, "/file", .stream = true), OW_NO_TIMEOUT);
    CHECK_STATUS(ow_read_reply(call, &chunk), OW_ERROR_REPLY);
    CHECK_TEXT(ow_result_body(call).data, "broken");
    call = ow_call(files, "/file", .stream = true, .expect_any = true);
    CHECK_CHUNK(call, "broken");
    CHECK_CHUNK(call, "");
}

APP_TEST(a_failure_follows_the_received_data_and_is_not_retried, declare_routes) {
    ow_test_script *script = ow_test_reply(files, "GET /file", .text = "half", .unfinished = true,
                                           .failure = OW_DISCONNECTED);
    ow_future *call = ow_call(files, "/file", .stream = true);
    CHECK_CHUNK(call, "half");
    ow_str chunk;
    for (int i = 0; i < 2; i++)
        CHECK_STATUS(ow_read_reply(call, &chunk), OW_DISCONNECTED);
    CHECK_TEXT(ow_error(), "the body of GET files /file: mock failure (.failure of ow_test_reply)");
    CHECK_CODE(call, 200);
    CHECK_INT(ow_test_call_count(script), 1);
}

APP_TEST(the_idle_timeout_counts_only_while_the_reader_waits, declare_routes) {
    ow_test_reply(files, "GET /file", .text = "half", .unfinished = true);
    ow_future *call = ow_timeout(ow_call(files, "/file", .stream = true, .idle_ms = 500), 10);
    CHECK_CHUNK(call, "half");
    CHECK_OK(ow_sleep(9000));
    int64_t start = ow_now_ms();
    ow_str chunk;
    CHECK_STATUS(ow_read_reply(call, &chunk), OW_TIMEOUT);
    CHECK_INT(ow_now_ms() - start, 500);
}

APP_TEST(a_closed_response_ends_its_call_and_never_looks_complete, declare_routes) {
    ow_test_script *script = ow_test_reply(files, "GET /file", .text = "half", .unfinished = true);
    ow_future *call = ow_call(files, "/file", .stream = true);
    CHECK_CHUNK(call, "half");
    CHECK(!ow_test_call_at(script, 0)->cancelled);
    ow_close_reply(call);
    CHECK(ow_test_call_at(script, 0)->cancelled);
    ow_str chunk;
    CHECK_STATUS(ow_read_reply(call, &chunk), OW_CANCELLED);
}

static ow_status read_chunk(void *call) {
    ow_str chunk;
    return ow_read_reply(*(ow_future **)call, &chunk);
}

static ow_status get_result_json(void *call) {
    return ow_result_json(call) ? OW_FAILED : OW_OK;
}

APP_TEST(misuse_is_reported, declare_routes) {
    ow_test_reply(files, "GET /file", .text = "1", .unfinished = true);
    ow_future *call = ow_call(files, "/file", .stream = true), *delay = ow_delay(1);
    CHECK_CHUNK(call, "1");
    CHECK_STATUS(ow_within(OW_NO_TIMEOUT, get_result_json, call), OW_MISUSE);
    CHECK_STATUS(ow_within(OW_NO_TIMEOUT, read_chunk, &delay), OW_MISUSE);
    ow_future *first = ow_spawn(read_chunk, &call);
    CHECK_OK(ow_sleep(1));
    CHECK_STATUS(ow_within(OW_NO_TIMEOUT, read_chunk, &call), OW_MISUSE);
    CHECK_STATUS(ow_await(first), OW_TIMEOUT);
}

APP_TEST(a_pipe_passes_the_status_and_only_the_selected_headers, declare_routes) {
    ow_test_reply(files, "/file", .status = 404, .text = "longer than eight",
                  .content_type = "text/csv",
                  .headers = ow_headers("ETag", "\"1\"", "Set-Cookie", "a=b", "Content-Language",
                                        "fr", "Content-Encoding", "br"));
    ow_future *response =
        await_response("/pipe?coding=br", .headers = ow_headers("Accept-Encoding", "br"));
    CHECK_RESPONSE(response, 404, "longer than eight");
    CHECK_TEXT(ow_result_header(response, "Content-Type"), "text/csv");
    CHECK_TEXT(ow_result_header(response, "Content-Encoding"), "br");
    CHECK_TEXT(ow_result_header(response, "Vary"), "Accept-Encoding");
    CHECK_TEXT(ow_result_header(response, "Content-Language"), "en");
    CHECK_TEXT(ow_result_header(response, "ETag"), "\"1\"");
    CHECK(!ow_result_header(response, "Set-Cookie"));
    CHECK_CODE(await_response("/pipe"), 502); /* the coding was not requested */
}

APP_TEST(a_pipe_passes_responses_that_have_no_body, declare_routes) {
    ow_test_reply(files, "/file", .text = "12345");
    ow_test_reply(files, "/file", .status = 304, .headers = ow_headers("ETag", "\"1\""));
    ow_test_reply(files, "/file", .status = 200);
    ow_test_reply(files, "/file", .status = 500);
    CHECK_TEXT(ow_result_header(await_response("/pipe", .method = "HEAD"), "Content-Length"), "5");
    ow_future *response = await_response("/pipe");
    CHECK_CODE(response, 304);
    CHECK_TEXT(ow_result_header(response, "ETag"), "\"1\"");
    CHECK_RESPONSE(await_response("/pipe"), 200, "");
    CHECK_CODE(await_response("/pipe"), 502);
}

APP_TEST(a_pipe_has_the_idle_timeout_of_its_call_instead_of_the_deadline, declare_routes) {
    ow_test_reply(files, "/file", .text = "half", .unfinished = true);
    const int64_t timeouts[] = {1000, 60 * 1000, 3600 * 1000};
    for (size_t i = 0; i < 3; i++) {
        int64_t start = ow_now_ms();
        ow_future *response = ow_test_request(ow_url("/pipe?idle={}", i == 1 ? 0 : timeouts[i]));
        CHECK_STATUS(ow_await(response), OW_DISCONNECTED);
        CHECK_TEXT(ow_test_streamed(response).data, "half");
        CHECK_INT(ow_now_ms() - start, timeouts[i]);
    }
}

APP_TEST(a_client_that_disconnects_cancels_the_call, declare_routes) {
    ow_test_script *script = ow_test_reply(files, "/file", .text = "half", .unfinished = true);
    CHECK_STATUS(ow_await(ow_timeout(ow_test_request("/pipe"), 100)), OW_TIMEOUT);
    CHECK_OK(ow_sleep(1));
    CHECK(ow_test_call_at(script, 0)->cancelled);
}

APP_TEST(a_pipe_that_fails_is_aborted_whatever_the_action_returns, declare_routes) {
    /* A decoded body has no Content-Length from which the client could detect truncation. */
    ow_test_reply(files, "GET /file", .text = "not gzip",
                  .headers = ow_headers("Content-Encoding", "gzip"));
    CHECK_STATUS(ow_await(ow_test_request("/careless")), OW_DISCONNECTED);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_streamed_body_has_no_limit_and_requests_no_coding),
        cmocka_unit_test(retries_and_redirects_come_before_the_head),
        cmocka_unit_test(a_response_that_may_be_a_failure_is_buffered),
        cmocka_unit_test(a_failure_follows_the_received_data_and_is_not_retried),
        cmocka_unit_test(the_idle_timeout_counts_only_while_the_reader_waits),
        cmocka_unit_test(a_closed_response_ends_its_call_and_never_looks_complete),
        cmocka_unit_test(misuse_is_reported),
        cmocka_unit_test(a_pipe_passes_the_status_and_only_the_selected_headers),
        cmocka_unit_test(a_pipe_passes_responses_that_have_no_body),
        cmocka_unit_test(a_pipe_has_the_idle_timeout_of_its_call_instead_of_the_deadline),
        cmocka_unit_test(a_client_that_disconnects_cancels_the_call),
        cmocka_unit_test(a_pipe_that_fails_is_aborted_whatever_the_action_returns),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
