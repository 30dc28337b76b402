/* A success is never sent for a dropped write, in any kind of scope. */
/* wrap: ow_log_write */
#include "async/fixture.h"
#include "drivers/sqlite_fixture.h"

#include <fcntl.h>

enum { RESPONSE_DELAY_MS = 100 };

static ow_upstream *ledger;
static ow_test_script *ledger_script;
static ow_task_fn *scenario; /* what each route runs, in its own kind of scope */
static ow_request *current_request;

static ow_future *post_to_ledger(const char *target) {
    return ow_call(ledger, target, .method = "POST");
}

static size_t count_completed_calls(void) {
    size_t completed_count = 0;
    for (size_t i = 0; i < ow_test_call_count(ledger_script); i++)
        completed_count += !ow_test_call_at(ledger_script, i)->cancelled;
    return completed_count;
}

static ow_status run_in_action(ow_request *req) {
    current_request = req;
    return scenario(NULL);
}

static ow_status run_in_awaited_task(ow_request *req) {
    current_request = req;
    return ow_await(ow_spawn(scenario, &no_argument));
}

static ow_status run_in_unawaited_task(ow_request *req) {
    current_request = req;
    ow_spawn(scenario, &no_argument);
    return OW_OK;
}

static ow_status run_in_within(ow_request *req) {
    current_request = req;
    return ow_within(OW_NO_TIMEOUT, scenario, NULL);
}

static ow_status run_in_shield(ow_request *req) {
    current_request = req;
    return ow_shield(10000, scenario, NULL);
}

static ow_status run_in_continued_iteration(ow_request *req) {
    current_request = req;
    int iteration_count = 0;
    OW_WHILE (iteration_count++ < 1)
        OW_TRY(scenario(NULL));
    return OW_OK;
}

static ow_status run_in_returning_iteration(ow_request *req) {
    current_request = req;
    OW_WHILE (true)
        return scenario(NULL);
    return OW_OK;
}

static ow_status return_ok(ow_request *) {
    return OW_OK;
}

static ow_status run_in_hook(ow_request *req, void *) {
    return run_in_action(req);
}

static ow_status register_page_task(ow_request *req) {
    return ow_page_task(req, run_in_hook, NULL);
}

static ow_status send_no_content(ow_request *req) {
    return ow_response_code(req) == 204 ? ow_send_status(req, 204) : OW_OK;
}

static ow_status run_in_stream(ow_request *req) {
    OW_TRY(ow_start_stream(req, .length = (uint64_t)ow_query_int(req, "length", 0, 0, 2)));
    OW_TRY(ow_write(req, "ok"));
    return run_in_action(req);
}

static ow_status run_in_background(ow_request *) {
    return ow_background(scenario, &no_argument);
}

static ow_status run_and_finish_pair(ow_request *req) {
    ow_pair_track(req, "never", ow_delay(OW_NO_TIMEOUT));
    OW_TRY(run_in_action(req));
    return ow_pair_finish(req);
}

static ow_status redirect_after_10_ms(ow_request *req, void *) {
    OW_TRY(ow_sleep(10));
    return ow_redirect(req, "/next");
}

static ow_status register_parallel_tasks(ow_request *req) {
    OW_TRY(ow_page_task(req, run_in_hook, NULL, .parallel = true));
    return ow_page_task(req, redirect_after_10_ms, NULL, .parallel = true);
}

static void remove_file(void *file_path) {
    CHECK_INT(unlink(file_path), 0);
}

static void declare_empty_view(ow_app *app) {
    char *view_path = ow_format("%s/empty.html", directory);
    CHECK_INT(close(creat(view_path, 0600)), 0);
    CHECK_OK(ow_defer(remove_file, view_path));
    ow_app_views(app, .folder = directory);
}

static void declare_routes(ow_app *app) {
    static const ow_filter before = {.action_before = run_in_hook};
    static const ow_filter ready = {.result_ready = run_in_hook};
    static const ow_filter after = {.result_after = run_in_hook};
    static const ow_page page = {.view = "empty",
                                 .load = register_page_task,
                                 .postback = return_ok,
                                 .pre_render_complete = send_no_content};
    static const ow_page parallel_page = {.view = "empty", .load = register_parallel_tasks};
    declare_file_database(app);
    declare_empty_view(app);
    ledger = ow_app_upstream(app, "ledger");
    ow_route(app, "/action", run_in_action);
    ow_route(app, "/awaited-task", run_in_awaited_task);
    ow_route(app, "/unawaited-task", run_in_unawaited_task);
    ow_route(app, "/within", run_in_within);
    ow_route(app, "/shield", run_in_shield);
    ow_route(app, "/continued-round", run_in_continued_iteration);
    ow_route(app, "/returning-round", run_in_returning_iteration);
    ow_route_pair(app, "/first-half", run_in_action, return_ok);
    ow_route_pair(app, "/second-half", return_ok, run_in_action);
    ow_route_pair(app, "/finished-pair", run_and_finish_pair, return_ok);
    ow_route(app, "/before-hook", return_ok, .filters = ow_filters(&before));
    ow_route(app, "/ready-hook", return_ok, .filters = ow_filters(&ready));
    ow_route(app, "/after-hook", return_ok, .filters = ow_filters(&after));
    ow_route_page(app, "/page", &page);
    ow_route_page(app, "/parallel-page", &parallel_page);
    ow_route(app, "/stream", run_in_stream);
    ow_route(app, "/background", run_in_background);
    ledger_script = ow_test_reply(ledger, "POST /entries", .delay_ms = RESPONSE_DELAY_MS);
    ow_test_reply(ledger, "POST /broken", .status = 500, .delay_ms = RESPONSE_DELAY_MS);
    captured_log[0] = '\0';
}

static const char *const paths[] = {
    "/action",          "/awaited-task",    "/unawaited-task", "/within",     "/shield",
    "/first-half",      "/second-half",     "/before-hook",    "/ready-hook", "/page",
    "/continued-round", "/returning-round", "/finished-pair"};

/* Runs `function` in every kind of scope, for GET and for POST. Returns the request count. */
static size_t check_every_scope(ow_task_fn *function, int expected_code, const char *expected_log) {
    scenario = function;
    for (size_t i = 0; i < 2 * OW_ARRAY_SIZE(paths); i++) {
        const char *method = i % 2 ? "POST" : "GET", *target = paths[i / 2];
        captured_log[0] = '\0';
        int code = ow_result_code(await_response(target, .method = method));
        CHECK_TEXT(ow_format("%s %s %d", method, target, code),
                   ow_format("%s %s %d", method, target, expected_code));
        CHECK_CONTAINS(captured_log, expected_log);
    }
    return 2 * OW_ARRAY_SIZE(paths);
}

static ow_status post_without_await(void *) {
    post_to_ledger("/entries");
    return OW_OK;
}

APP_TEST(an_unawaited_call_completes_before_the_success, declare_routes) {
    int64_t start_ms = ow_now_ms();
    size_t request_count = check_every_scope(post_without_await, 204, "");
    CHECK_INT(count_completed_calls(), request_count);
    CHECK(ow_now_ms() - start_ms >= (int64_t)request_count * RESPONSE_DELAY_MS);
}

static ow_status post_from_callback(ow_future *, void *) {
    return post_without_await(NULL);
}

static ow_status chain_tasks_and_callbacks(void *) {
    OW_TRY(ow_await(ow_spawn(record_run, &no_argument)));
    ow_begin(post_to_ledger("/entries"), post_from_callback, NULL);
    return OW_OK;
}

APP_TEST(a_write_that_follows_another_task_or_write_completes_too, declare_routes) {
    scenario = chain_tasks_and_callbacks;
    CHECK_CODE(await_response("/unawaited-task"), 204);
    CHECK_INT(count_completed_calls(), 2);
}

static int row_count;

static ow_status write_without_await(void *) {
    ow_database *tx = ow_sql_begin(db);
    insert_row(tx, ++row_count);
    ow_sql_commit(tx);
    insert_row(db, ++row_count);
    return OW_OK;
}

APP_TEST(an_unawaited_commit_or_insert_completes_before_the_success, declare_routes) {
    size_t request_count = check_every_scope(write_without_await, 204, "");
    CHECK_ROWS(ow_sql(db, "SELECT count(*) AS n FROM t"),
               ow_format("[{\"n\":%zu}]", 2 * request_count));
}

static ow_status write_file_without_await(void *) {
    ow_disk_write(directory, "note", OW_STR("text"));
    return OW_OK;
}

APP_TEST(an_unawaited_disk_write_completes_before_the_success, declare_routes) {
    scenario = write_file_without_await;
    CHECK_CODE(await_response("/action", .method = "POST"), 204);
    CHECK_INT(unlink(ow_format("%s/note", directory)), 0);
}

static ow_status omit_commit(void *) {
    return ow_await(insert_row(ow_sql_begin(db), 1));
}

APP_TEST(a_transaction_without_a_commit_is_a_500, declare_routes) {
    check_every_scope(omit_commit, 500, "call ow_sql_commit or ow_sql_rollback");
    CHECK_IDS("");
}

static ow_status post_to_broken_target(void *) {
    post_to_ledger("/broken");
    return OW_OK;
}

static ow_status ignore_early_failure(void *) {
    insert_row(db, 1);
    return ow_await(ow_sql(db, "DELETE FROM t WHERE id = 2")); /* queued behind the insert */
}

static ow_status ignore_failed_transaction(void *) {
    insert_row(ow_sql_begin(db), 1);
    return ow_await(ow_sql(db, "DELETE FROM t WHERE id = 2"));
}

static ow_status ignore_timeout(void *) {
    ow_timeout(post_to_ledger("/entries"), 1);
    return OW_OK;
}

static ow_status ignore_rejected_call(void *) {
    post_to_ledger("no-slash");
    return OW_OK;
}

APP_TEST(a_failed_write_that_was_not_read_fails_the_request, declare_routes) {
    await_success(insert_row(db, 1));
    check_every_scope(post_to_broken_target, 502, "a write that was not awaited failed");
    check_every_scope(ignore_early_failure, 409, "UNIQUE constraint failed");
    check_every_scope(ignore_timeout, 504, "the deadline passed");
    CHECK_OK(ow_sleep(1000));
    scenario = ignore_failed_transaction;
    CHECK_CODE(await_response("/action"), 409);
    scenario = ignore_rejected_call;
    CHECK_CODE(await_response("/action", .method = "POST"), 400);
}

static ow_status discard_writes_explicitly(void *) {
    ow_cancel(post_to_ledger("/entries"));
    ow_optional(post_to_ledger("/entries"), OW_NO_TIMEOUT);
    ow_optional(ow_spawn(sleep_for_ever, &no_argument), OW_NO_TIMEOUT);
    OW_TRY(ow_await_any(NULL, post_to_ledger("/entries"), ow_delay(0)));
    ow_database *tx = ow_sql_begin(db);
    insert_row(tx, 1);
    ow_sql_rollback(tx);
    return OW_OK;
}

static ow_status handle_failures(void *) {
    CHECK_STATUS(ow_await(post_to_ledger("/broken")), OW_ERROR_REPLY);
    OW_TRY(ow_await_settled(post_to_ledger("/broken")));
    ow_database *tx = ow_sql_begin(db);
    ow_sql(tx, "INSERT INTO t VALUES (1, NULL)");
    CHECK_STATUS(ow_await(insert_row(tx, 2)), OW_CONFLICT);
    return OW_OK;
}

static ow_status read_in_transaction(void *) {
    ow_database *tx = ow_sql_begin(db);
    ow_sql(tx, "SAVEPOINT s");
    return ow_await(ow_sql(tx, "SELECT * FROM t"));
}

APP_TEST(a_write_may_be_discarded_or_fail_if_the_program_knows, declare_routes) {
    check_every_scope(discard_writes_explicitly, 204, "");
    CHECK_INT(count_completed_calls(), 0);
    check_every_scope(handle_failures, 204, "");
    check_every_scope(read_in_transaction, 204, "");
    CHECK_IDS("");
}

static ow_status fail_in_transaction(void *) {
    OW_TRY(omit_commit(NULL));
    return OW_NOT_FOUND;
}

static ow_status send_error_in_transaction(void *) {
    OW_TRY(omit_commit(NULL));
    return ow_send_status(current_request, 422);
}

APP_TEST(an_error_response_may_leave_a_transaction_open, declare_routes) {
    check_every_scope(fail_in_transaction, 404, "");
    scenario = send_error_in_transaction;
    CHECK_CODE(await_response("/action"), 422);
    CHECK_CODE(await_response("/within"), 422);
    CHECK_CODE(await_response("/awaited-task"), 422);
    CHECK_CODE(await_response("/returning-round"), 422);
    CHECK_IDS("");
}

static ow_status sleep_and_post(void *) {
    OW_TRY(ow_sleep(RESPONSE_DELAY_MS));
    return ow_await(post_to_ledger("/entries"));
}

APP_TEST(only_an_unsafe_method_waits_for_a_task_that_is_not_writing, declare_routes) {
    scenario = sleep_and_post;
    CHECK_CODE(await_response("/unawaited-task"), 204);
    CHECK_INT(ow_test_call_count(ledger_script), 0);
    CHECK_CODE(await_response("/unawaited-task", .method = "POST"), 204);
    CHECK_INT(count_completed_calls(), 1);
    scenario = sleep_for_ever;
    CHECK_CODE(await_response("/unawaited-task", .method = "POST"), 504);
    CHECK_CONTAINS(captured_log, "while waiting for task scenario");
}

APP_TEST(a_page_task_that_writes_outlives_one_that_responds, declare_routes) {
    scenario = post_without_await;
    CHECK_CODE(await_response("/parallel-page"), 303);
    CHECK_INT(count_completed_calls(), 1);
    scenario = sleep_for_ever;
    CHECK_CODE(await_response("/parallel-page"), 303);
}

static ow_status start_heartbeat_and_post(void *) {
    ow_spawn(sleep_for_ever, &no_argument);
    return post_without_await(NULL);
}

APP_TEST(a_stream_is_complete_only_if_its_writes_are, declare_routes) {
    static const char *const targets[] = {"/stream", "/stream?length=2"};
    for (size_t i = 0; i < OW_ARRAY_SIZE(targets); i++) {
        scenario = start_heartbeat_and_post;
        CHECK_RESPONSE(await_response(targets[i], .method = "POST"), 200, "ok");
        CHECK_INT(count_completed_calls(), i + 1);
        scenario = post_to_broken_target;
        ow_future *response = ow_test_request(targets[i], .method = "POST");
        CHECK_SETTLES_WITH(response, OW_DISCONNECTED);
        CHECK_TEXT(ow_test_streamed(response).data, i ? "o" : "ok");
        scenario = omit_commit;
        CHECK_SETTLES_WITH(ow_test_request(targets[i], .method = "POST"), OW_DISCONNECTED);
    }
}

APP_TEST(work_after_the_response_completes_its_writes, declare_routes) {
    static const char *const targets[] = {"/background", "/after-hook"};
    for (size_t i = 0; i < OW_ARRAY_SIZE(targets); i++) {
        scenario = post_without_await;
        CHECK_CODE(await_response(targets[i]), 204);
        CHECK_OK(ow_sleep(2 * RESPONSE_DELAY_MS));
        CHECK_INT(count_completed_calls(), i + 1);
        scenario = post_to_broken_target;
        captured_log[0] = '\0';
        CHECK_CODE(await_response(targets[i]), 204);
        CHECK_OK(ow_sleep(2 * RESPONSE_DELAY_MS));
        CHECK_CONTAINS(captured_log, "a write that was not awaited failed");
    }
}

static void declare_start_hook(ow_app *app) {
    declare_routes(app);
    ow_app_on_start(app, post_without_await, NULL);
}

APP_TEST(a_start_hook_completes_its_writes, declare_start_hook) {
    CHECK_INT(count_completed_calls(), 1);
}

static void a_start_hook_without_a_commit_fails_startup(void **) {
    ow_app *app = ow_test_app();
    declare_file_database(app);
    ow_app_on_start(app, omit_commit, NULL);
    assert_outcome(ow_test_run(app, record_run, NULL), OW_MISUSE);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        sqlite_test(an_unawaited_call_completes_before_the_success),
        sqlite_test(a_write_that_follows_another_task_or_write_completes_too),
        sqlite_test(an_unawaited_commit_or_insert_completes_before_the_success),
        sqlite_test(an_unawaited_disk_write_completes_before_the_success),
        sqlite_test(a_transaction_without_a_commit_is_a_500),
        sqlite_test(a_failed_write_that_was_not_read_fails_the_request),
        sqlite_test(a_write_may_be_discarded_or_fail_if_the_program_knows),
        sqlite_test(an_error_response_may_leave_a_transaction_open),
        sqlite_test(only_an_unsafe_method_waits_for_a_task_that_is_not_writing),
        sqlite_test(a_page_task_that_writes_outlives_one_that_responds),
        sqlite_test(a_stream_is_complete_only_if_its_writes_are),
        sqlite_test(work_after_the_response_completes_its_writes),
        sqlite_test(a_start_hook_completes_its_writes),
        sqlite_test(a_start_hook_without_a_commit_fails_startup),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
