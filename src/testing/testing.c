/* Running an application under test. */
#include "testing/internal.h"

#include "client/h1/h1.h"
#include "web/security/session_settings.h"

typedef struct {
    ow_app *app;
    ow_upstream app_upstream; /* the application, as its client sees it */
    uint64_t request_count;
} test_run;

static thread_local test_run *current_run;

bool ow_test_is_running(void) {
    return current_run != NULL;
}

int ow_test_read_request(const ow_attempt *attempt, size_t max_head, ow_arena *arena,
                         ow_message *request, const char **reason) {
    ow_buf bytes = {0};
    ow_h1_write_request_head(attempt, &bytes);
    ow_h1_reader reader = {.error_status = 503, .reason = ow_status_message(OW_NO_MEMORY)};
    ow_message_framing framing;
    ow_str input = ow_buf_as_str(&bytes), head, body = attempt->request->body;
    bool parsed = !bytes.failed &&
                  ow_h1_read_head(&reader, HTTP_REQUEST, max_head, &input, &head) == OW_H1_DONE &&
                  ow_h1_parse_head(&reader, head, false, arena, request, &framing) == OW_H1_DONE;
    ow_h1_reset(&reader);
    ow_buf_free(&bytes);
    request->body = (ow_str){ow_arena_copy(arena, body), body.len};
    *reason = parsed ? ow_status_message(OW_NO_MEMORY) : reader.reason;
    return parsed && request->body.data ? 0 : reader.error_status;
}

void ow_test_deliver_response(ow_attempt *attempt, ow_buf *head, ow_str body) {
    if (strcmp(attempt->request->method, "HEAD") != 0)
        ow_buf_add(head, body);
    ow_str input = ow_buf_as_str(head);
    if (head->failed) {
        ow_attempt_fail(attempt, OW_NO_MEMORY, ow_status_message(OW_NO_MEMORY));
    } else if (ow_h1_read_response(attempt, &input, false) == OW_H1_RESPONSE_COMPLETE) {
        ow_attempt_set_duration(attempt, ((ow_test_attempt *)attempt->state)->started_at);
        ow_attempt_finish(attempt);
    }
    ow_buf_free(head);
}

static void start_attempt(ow_attempt *attempt, void *) {
    attempt->state = NULL;
    if (attempt->request->upstream == &current_run->app_upstream)
        ow_test_serve_app(attempt, &current_run->app->server, ++current_run->request_count);
    else
        ow_test_serve_mock(attempt);
}

static void cancel_attempt(ow_attempt *attempt) {
    ow_test_attempt *state = attempt->state;
    if (!state)
        return;
    attempt->was_in_flight = state->is_sent;
    ow_attempt_set_duration(attempt, state->started_at);
    if (state->cancel)
        state->cancel(state);
}

static const ow_http_transport mock_transport = {.start = start_attempt, .cancel = cancel_attempt};

bool ow_test_is_request(const ow_future *future) {
    if (current_run && future->kind == &ow_http_call_kind &&
        ((const ow_http_call *)future)->request.upstream == &current_run->app_upstream)
        return true;
    ow_fail_current_scope(OW_MISUSE, "the future was not returned by ow_test_request");
    return false;
}

ow_future *ow_test_request_with(ow_target path, const ow_call_options *options) {
    if (!current_run) {
        ow_fail_current_scope(OW_MISUSE,
                              "ow_test_request must be called from the task of ow_test_run");
        return NULL;
    }
    ow_call_options any_status = options ? *options : (ow_call_options){0};
    any_status.expect_any = true;
    return ow_call_with(&current_run->app_upstream, path, &any_status);
}

const char *ow_test_session(const char *user) {
    if (current_run && current_run->app->web_service.sessions && user && *user)
        return ow_session_make_cookie(current_run->app->web_service.sessions, user);
    ow_fail_current_scope(
        OW_MISUSE, "ow_test_session needs a user, and the test of an application with sessions");
    return NULL;
}

ow_status ow_test_run(ow_app *app, ow_task_fn *fn, void *arg) {
    if (!app)
        return OW_NO_MEMORY;
    if (!ow_web_service_check_declaring(&app->web_service, __func__))
        return OW_MISUSE;
    test_run self = {
        .app = app,
        .app_upstream = {.name = "the application",
                         .origin = {OW_STR("http://localhost"), OW_STR("localhost"), "localhost",
                                    80},
                         .options = {.max_response_size = SIZE_MAX, .transport = &mock_transport}},
    };
    ow_app_test test = {.task = {.run = fn, .arg = arg}, .status = OW_MISUSE};
    app->test = &test;
    app->client.transport = &mock_transport;
    current_run = &self;
    (void)ow_app_run(app);
    current_run = NULL;
    ow_test_clear_scripts();
    return test.status;
}
