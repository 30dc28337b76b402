/* Streams, events and topics, through the test kit on virtual time. */
#include "base/memory/block.h"
#include "support/app_check.h"
#include "support/echo.h"

#include <stdio.h>
#include <string.h>

enum { MINUTE_MS = 60 * 1000, LARGE_SIZE = 256 * 1024 };

static char event_log[256];

static void record_event(const char *event) {
    size_t len = strlen(event_log);
    (void)snprintf(event_log + len, sizeof event_log - len, "%s%s", len ? " " : "", event);
}

static ow_status count_slowly(ow_request *req) {
    int64_t interval_ms = ow_query_int(req, "gap", 0, 0, INT32_MAX);
    OW_TRY(ow_start_stream(req, .status = 201, .content_type = "text/csv",
                           .length = (uint64_t)ow_query_int(req, "length", 0, 0, 9)));
    for (int i = 1; i <= 3; i++) {
        OW_TRY(ow_write(req, i));
        OW_TRY(ow_sleep(interval_ms));
    }
    record_event("wrote");
    return ow_query(req, "fail") ? OW_FAILED : OW_OK;
}

static ow_status after_action(ow_request *, void *) {
    record_event("action_after");
    return ow_sleep(5);
}

static ow_status before_result(ow_request *req, void *) {
    record_event("result_before");
    if (ow_query(req, "replace"))
        return ow_send_text(req, "instead");
    return ow_query(req, "refuse") ? OW_BUSY : ow_add_header(req, "X-Seen", "yes");
}

static ow_status after_result(ow_request *, void *) {
    record_event(ow_time_left_ms() == OW_NO_TIMEOUT ? "unlimited" : "result_after");
    return OW_OK;
}

static ow_status send_text_as_event(ow_request *req) {
    OW_TRY(ow_start_events(req, .retry_ms = ow_query_int(req, "retry", 0, 0, 999)));
    return ow_write(req, ow_body(req), .event = ow_query(req, "event"), .id = ow_query(req, "id"));
}

static ow_status subscribe_to_topics(ow_request *req) {
    OW_TRY(ow_start_events(req));
    ow_entries query = ow_all_query(req);
    for (size_t i = 0; i < query.count; i++) {
        if (!strcmp(query.items[i].name.data, "join"))
            OW_TRY(ow_subscribe(req, query.items[i].value.data));
        else
            ow_unsubscribe(req, query.items[i].value.data);
    }
    ow_status status = ow_await_close(req);
    record_event(ow_status_name(status));
    return status;
}

static ow_status continue_after_disconnect(ow_request *req) {
    OW_TRY(ow_start_stream(req));
    OW_TRY(ow_sleep(100));
    record_event(ow_status_name(ow_write(req, "late")));
    record_event(ow_status_name(ow_sleep(MINUTE_MS)));
    return OW_OK;
}

static ow_status read_between_sleeps(ow_request *req) {
    ow_str chunk;
    OW_TRY(ow_sleep(30000));
    OW_TRY(ow_read(req, &chunk));
    return ow_sleep(30000);
}

static ow_str create_large_text(char letter) {
    return (ow_str){memset(ow_alloc(LARGE_SIZE, 1), letter, LARGE_SIZE), LARGE_SIZE};
}

typedef struct {
    ow_request *req;
    ow_str text;
} write_args;

static ow_status write_text(void *arg) {
    const write_args *self = arg;
    return ow_write(self->req, self->text);
}

static ow_status do_nothing(void *) {
    return OW_OK;
}

static ow_status write_twice_at_once(ow_request *req) {
    OW_TRY(ow_start_stream(req, .length = (uint64_t)ow_query_int(req, "length", 0, 0, INT32_MAX)));
    ow_future *first = ow_spawn(write_text, &(write_args){req, create_large_text('a')});
    if (ow_query(req, "cancel")) {
        OW_TRY(ow_await(ow_spawn(do_nothing, &(int){0})));
        ow_cancel(first);
    }
    OW_TRY(ow_await(ow_spawn(write_text, &(write_args){req, create_large_text('b')})));
    return ow_query(req, "cancel") ? OW_OK : ow_await(first);
}

static ow_status write_while_subscribed(ow_request *req) {
    OW_TRY(ow_start_stream(req));
    OW_TRY(ow_subscribe(req, "news"));
    OW_TRY(ow_publish("news", "!"));
    OW_TRY(ow_write(req, create_large_text('a')));
    OW_TRY(ow_write(req, create_large_text('b')));
    return ow_write(req, create_large_text('c'));
}

static ow_status trigger_misuse(ow_request *req) {
    const char *kind = ow_query(req, "how");
    ow_str chunk;
    if (!strcmp(kind, "write"))
        return ow_write(req, "early");
    if (!strcmp(kind, "read"))
        return ow_read(req, &chunk);
    if (!strcmp(kind, "status"))
        return ow_start_stream(req, .status = 204);
    OW_WHILE (true)
        OW_TRY(ow_start_stream(req));
}

static ow_status send_failure_detail(ow_request *req, void *) {
    return ow_send_text(req, ow_request_failure(req)->detail);
}

static void declare_routes(ow_app *app) {
    static const ow_filter hooks = {
        .action_after = after_action, .result_before = before_result, .result_after = after_result};
    static const ow_filter detail_filter = {.on_error = send_failure_detail};
    event_log[0] = '\0';
    ow_app_default(app, "log.level", "error");
    ow_route(app, "GET /count", count_slowly);
    ow_route(app, "GET /hurried", count_slowly, .timeout_ms = 1000);
    ow_route(ow_controller_new(app, "/inherited", .timeout_ms = 1000), "GET /", count_slowly);
    ow_route(app, "GET /hooked", count_slowly, .filters = ow_filters(&hooks));
    ow_route(app, "POST /event", send_text_as_event);
    ow_route(app, "GET /follow", subscribe_to_topics);
    ow_route(app, "GET /twice", write_twice_at_once);
    ow_route(app, "GET /beside", write_while_subscribed);
    ow_route(app, "POST /work", continue_after_disconnect);
    ow_route(app, "POST /echo", echo_body, .stream_body = true, .max_body = 8);
    ow_route(app, "POST /naps", read_between_sleeps, .stream_body = true);
    ow_route(app, "GET /misuse", trigger_misuse, .filters = ow_filters(&detail_filter));
    ow_route(app, "GET /blocking", count_slowly, .blocking = true,
             .filters = ow_filters(&detail_filter));
}

#define CHECK_ABORTED(response, written)                                                           \
    do {                                                                                           \
        ow_future *aborted = (response);                                                           \
        CHECK_STATUS(ow_await(aborted), OW_DISCONNECTED);                                          \
        CHECK_TEXT(ow_test_streamed(aborted).data, written);                                       \
    } while (0)

APP_TEST(chunks_arrive_as_they_are_written_and_outlive_the_deadline, declare_routes) {
    ow_future *response = ow_test_request("/count?gap=60000");
    CHECK_OK(ow_sleep(MINUTE_MS + 1));
    CHECK_TEXT(ow_test_streamed(response).data, "12");
    CHECK_RESPONSE(await_success(response), 201, "123");
    CHECK_TEXT(ow_result_header(response, "Content-Type"), "text/csv");
}

APP_TEST(a_failure_an_idle_stream_and_a_wrong_length_are_aborted, declare_routes) {
    CHECK_ABORTED(ow_test_request("/count?fail"), "123");
    int64_t start = ow_now_ms();
    CHECK_ABORTED(ow_test_request("/count?gap=9999999"), "1");
    CHECK_INT((ow_now_ms() - start) / 1000, 600);
    CHECK_ABORTED(ow_test_request("/count?length=2"), "1");
    CHECK_ABORTED(ow_test_request("/count?length=4"), "123");
    CHECK_RESPONSE(await_response("/count?length=3"), 201, "123");
}

APP_TEST(a_timeout_that_the_program_set_still_applies, declare_routes) {
    CHECK_ABORTED(ow_test_request("/hurried?gap=600"), "12");
    CHECK_ABORTED(ow_test_request("/inherited?gap=600"), "12");
}

#define WITH_TIMEOUT(ms) .headers = ow_headers("Outwait-Timeout", ms)

APP_TEST(a_chunk_of_the_body_renews_the_deadline, declare_routes) {
    CHECK_CODE(await_response("/naps", .method = "POST", .body = OW_STR("a")), 204);
    CHECK_CODE(
        await_response("/naps", .method = "POST", .body = OW_STR("a"), WITH_TIMEOUT("50000")), 204);
}

APP_TEST(a_stream_ends_by_its_callers_deadline, declare_routes) {
    CHECK_ABORTED(ow_test_request("/count?gap=600", WITH_TIMEOUT("1000")), "12");
    CHECK_ABORTED(ow_test_request("/count?gap=60000", WITH_TIMEOUT("100000")), "12");
    CHECK_RESPONSE(await_response("/count?gap=60000", WITH_TIMEOUT("200000")), 201, "123");
}

APP_TEST(hooks_run_before_the_head_and_after_the_end, declare_routes) {
    CHECK_TEXT(ow_result_header(await_response("/hooked?gap=60000"), "X-Seen"), "yes");
    CHECK_OK(ow_sleep(1));
    CHECK_TEXT(event_log, "action_after result_before wrote result_after");
}

APP_TEST(the_action_stops_when_its_stream_has_no_consumer, declare_routes) {
    CHECK_RESPONSE(await_response("/hooked?replace"), 200, "instead");
    CHECK_CODE(await_response("/hooked?refuse"), 503);
    CHECK_RESPONSE(await_response("/hooked", .method = "HEAD"), 201, "");
    CHECK_OK(ow_sleep(MINUTE_MS));
    CHECK(!strstr(event_log, "wrote"));
}

APP_TEST(a_post_has_time_to_finish_after_its_client_disconnects, declare_routes) {
    ow_future *response = ow_test_request("/work", .method = "POST");
    CHECK_OK(ow_sleep(10));
    ow_cancel(response);
    CHECK_OK(ow_sleep(44000));
    CHECK_TEXT(event_log, "OW_CLOSED");
    CHECK_OK(ow_sleep(2000));
    CHECK_TEXT(event_log, "OW_CLOSED OW_CANCELLED");
}

static ow_future *post_text(const char *path, const char *text) {
    return ow_test_request(path, .method = "POST", .body = {text, strlen(text)});
}

APP_TEST(no_text_can_begin_a_field_or_end_an_event, declare_routes) {
    CHECK_RESPONSE(await_success(post_text("/event?event=e&id=7&retry=50",
                                           " a\n\nid: 1\r\nevent: x\r\rb\xff\r")),
                   200,
                   "retry: 50\n\nevent: e\nid: 7\ndata:  a\ndata: \ndata: id: 1\ndata: event: x\n"
                   "data: \ndata: b\xEF\xBF\xBD\ndata: \n\n");
    CHECK_RESPONSE(await_success(post_text("/event", "")), 200, "data: \n\n");
    CHECK_ABORTED(post_text("/event?id=1%0Adata:x", "a"), "");
    CHECK_ABORTED(post_text("/event?event=1%0Ddata:x", "a"), "");
}

APP_TEST(comments_keep_idle_event_streams_alive_until_the_idle_timeout, declare_routes) {
    ow_future *response = ow_test_request("/follow?join=news");
    CHECK_OK(ow_sleep(31000));
    CHECK_OK(ow_publish("news", "x"));
    int64_t published = ow_now_ms();
    CHECK_OK(ow_sleep(14900));
    CHECK_TEXT(ow_test_streamed(response).data, ":\n\n:\n\ndata: x\n\n");
    CHECK_STATUS(ow_await(response), OW_DISCONNECTED);
    CHECK_INT((ow_now_ms() - published) / 1000, 600);
}

APP_TEST(a_topic_reaches_each_subscriber_once, declare_routes) {
    CHECK_OK(ow_publish("a", "unheard"));
    ow_future *both = ow_test_request("/follow?join=a&join=b&join=a");
    ow_future *one = ow_test_request("/follow?join=a&join=b&leave=a");
    CHECK_OK(ow_sleep(1));
    CHECK_OK(ow_publish("a", 1, .event = "n"));
    CHECK_OK(ow_sleep(1));
    CHECK_OK(ow_publish("b", 2));
    ow_future *late = ow_test_request("/follow?join=b");
    CHECK_OK(ow_sleep(1));
    ow_cancel(both);
    CHECK_OK(ow_publish("b", 3));
    CHECK_OK(ow_sleep(1));
    CHECK_TEXT(ow_test_streamed(both).data, "event: n\ndata: 1\n\ndata: 2\n\n");
    CHECK_TEXT(ow_test_streamed(one).data, "data: 2\n\ndata: 3\n\n");
    CHECK_TEXT(ow_test_streamed(late).data, "data: 3\n\n");
    CHECK_TEXT(event_log, "OW_CANCELLED");
}

APP_TEST(a_write_is_never_split_by_another_or_by_cancellation, declare_routes) {
    const ow_future *responses[] = {await_response("/twice"), await_response("/twice?cancel")};
    for (size_t i = 0; i < OW_ARRAY_SIZE(responses); i++) {
        const char *body = ow_result_body(responses[i]).data;
        CHECK_INT(strspn(body, "a"), LARGE_SIZE);
        CHECK_INT(strspn(body + LARGE_SIZE, "b"), LARGE_SIZE);
    }
}

APP_TEST(two_writers_together_cannot_exceed_the_length, declare_routes) {
    ow_future *response = ow_test_request(ow_url("/twice?length={}", 2 * LARGE_SIZE - 1));
    CHECK_STATUS(ow_await(response), OW_DISCONNECTED);
    CHECK(ow_test_streamed(response).len <= LARGE_SIZE);
}

APP_TEST(a_topic_is_delivered_between_large_writes, declare_routes) {
    const char *body = ow_result_body(await_response("/beside")).data;
    CHECK_INT(strspn(body, "a"), LARGE_SIZE);
    CHECK_INT(body[LARGE_SIZE], '!');
}

APP_TEST(a_topic_counts_as_memory_until_all_have_read_it, declare_routes) {
    ow_future *response = ow_test_request("/follow?join=a");
    CHECK_OK(ow_sleep(1));
    ow_str large = create_large_text('a');
    ow_blocks_clear_cache();
    size_t before = ow_blocks_get_allocated_bytes();
    CHECK_OK(ow_publish("a", large));
    CHECK(ow_blocks_get_allocated_bytes() >= before + LARGE_SIZE);
    CHECK_OK(ow_publish("a", "last"));
    CHECK_OK(ow_sleep(1));
    ow_blocks_clear_cache();
    before = ow_blocks_get_allocated_bytes();
    ow_cancel(response);
    CHECK_OK(ow_sleep(1));
    ow_blocks_clear_cache();
    CHECK(ow_blocks_get_allocated_bytes() + LARGE_SIZE > before);
}

APP_TEST(many_subscribers_do_not_block_the_loop, declare_routes) {
    ow_future *responses[400];
    for (size_t i = 0; i < OW_ARRAY_SIZE(responses); i++)
        responses[i] = ow_test_request("/follow?join=a");
    CHECK_OK(ow_sleep(1));
    CHECK_OK(ow_publish("a", 1));
    CHECK_OK(ow_await(ow_spawn(do_nothing, &(int){0})));
    CHECK_TEXT(ow_test_streamed(responses[399]).data, "");
    ow_cancel(responses[398]);
    CHECK_OK(ow_publish("a", 2));
    CHECK_OK(ow_sleep(1));
    for (size_t i = 0; i < OW_ARRAY_SIZE(responses); i++)
        CHECK_TEXT(ow_test_streamed(responses[i]).data, i == 398 ? "" : "data: 1\n\ndata: 2\n\n");
}

APP_TEST(a_body_is_read_within_its_limit, declare_routes) {
    CHECK_RESPONSE(await_success(post_text("/echo", "12345678")), 200, "12345678");
    CHECK_RESPONSE(await_success(post_text("/echo", "")), 200, "");
    CHECK_CODE(await_success(post_text("/echo", "123456789")), 413);
}

APP_TEST(misuse_is_reported_by_name, declare_routes) {
    CHECK_CONTAINS(ow_result_body(await_response("/misuse?how=write")).data,
                   "ow_write needs a stream");
    CHECK_CONTAINS(ow_result_body(await_response("/misuse?how=read")).data, ".stream_body");
    CHECK_CONTAINS(ow_result_body(await_response("/misuse?how=status")).data,
                   "does not allow a body");
    CHECK_CONTAINS(ow_result_body(await_response("/misuse?how=inner")).data,
                   "ow_start_stream must be");
    CHECK_CONTAINS(ow_result_body(await_response("/blocking")).data, "ow_start_stream must be");
}

static void count_release(void *count) {
    ++*(int *)count;
}

static ow_status fail_in_iteration(void *release_count) {
    OW_WHILE (true) {
        OW_TRY(ow_defer(count_release, release_count));
        return ow_fail(OW_CONFLICT, "from inside");
    }
}

static ow_status fail_allocation_in_iteration(void *) {
    OW_WHILE (ow_alloc(SIZE_MAX, 2))
        continue;
    return OW_OK;
}

TASK_TEST(each_iteration_ends_its_scope_however_it_exits) {
    int release_count = 0, iteration = 0;
    OW_WHILE (iteration < 5) {
        CHECK_INT(release_count, iteration++);
        CHECK_OK(ow_defer(count_release, &release_count));
        if (iteration == 1)
            continue;
        if (iteration == 3)
            break;
    }
    CHECK_INT(release_count, 3);
    CHECK_STATUS(fail_in_iteration(&release_count), OW_CONFLICT);
    CHECK_TEXT(ow_error(), "from inside");
    CHECK_INT(release_count, 4);
    CHECK_STATUS(ow_within(OW_NO_TIMEOUT, fail_allocation_in_iteration, NULL), OW_NO_MEMORY);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(chunks_arrive_as_they_are_written_and_outlive_the_deadline),
        cmocka_unit_test(a_failure_an_idle_stream_and_a_wrong_length_are_aborted),
        cmocka_unit_test(a_timeout_that_the_program_set_still_applies),
        cmocka_unit_test(a_chunk_of_the_body_renews_the_deadline),
        cmocka_unit_test(a_stream_ends_by_its_callers_deadline),
        cmocka_unit_test(hooks_run_before_the_head_and_after_the_end),
        cmocka_unit_test(the_action_stops_when_its_stream_has_no_consumer),
        cmocka_unit_test(a_post_has_time_to_finish_after_its_client_disconnects),
        cmocka_unit_test(no_text_can_begin_a_field_or_end_an_event),
        cmocka_unit_test(comments_keep_idle_event_streams_alive_until_the_idle_timeout),
        cmocka_unit_test(a_topic_reaches_each_subscriber_once),
        cmocka_unit_test(a_write_is_never_split_by_another_or_by_cancellation),
        cmocka_unit_test(two_writers_together_cannot_exceed_the_length),
        cmocka_unit_test(a_topic_is_delivered_between_large_writes),
        cmocka_unit_test(a_topic_counts_as_memory_until_all_have_read_it),
        cmocka_unit_test(many_subscribers_do_not_block_the_loop),
        cmocka_unit_test(a_body_is_read_within_its_limit),
        cmocka_unit_test(misuse_is_reported_by_name),
        cmocka_unit_test(each_iteration_ends_its_scope_however_it_exits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
