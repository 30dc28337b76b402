/* An upstream's response bytes. However they are split into reads, the call has the same result,
 * and a redirect never makes it send a malformed request. No socket is opened. */
#include "client/h1/h1.h"
#include "fuzz/fuzz.h"
#include "testing/internal.h"

SEEDS(
    SEED("HTTP/1.1 100 Continue\r\n\r\n"
         "HTTP/1.1 200 OK\r\nContent-Length: 2\r\nKeep-Alive: timeout=5\r\nA: b\r\n c\r\n\r\nhi"),
    SEED("HTTP/1.1 404\r\nTransfer-Encoding: chunked\r\n\r\n2;a=b\r\nhi\r\n0\r\nT: 1\r\n\r\n"),
    SEED("HTTP/1.1 304 Not Modified\r\nContent-Length: 9\r\nConnection: close\r\n\r\n"),
    SEED("HTTP/1.0 200 OK\r\n\r\nto the end"),
    SEED("HTTP/1.1 307 Go\r\nLocation: ../a b?c=%41#d\r\nContent-Length: 0\r\n\r\n"),
    SEED("HTTP/1.1 303 Go\r\nLocation: http://u:p@[::1]:81/a\r\nContent-Length: 0\r\n\r\n"),
    SEED("HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nContent-Length: 22\r\n\r\n"
         "\37\213\10\0\0\0\0\0\2\3\313\310\4\0\254\52\223\330\2\0\0\0"),
    SEED(
        "HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\n\r\n\37\213\10\0\0\0\0\0\2\3\313\377\377\377\377\377\377\377\377"
        "\377\377\377\377\377\377\377\377\377\377\377\377\377\377\310 \0\254*\223\330\2"
        "\22\22\22\22\22\22\22\22\22\22\22\22\22\22\22\22\22\22\22\22\22\22\22\22\22\22\0\274\0"),
    SEED("HTTP/1.1 200 OK\r\nTransfer-Encoding: deflate, chunked\r\n\r\n"
         "a\r\n\170\234\313\310\4\0\1\73\0\322\r\n0\r\n\r\n"));

enum { MAX_RESPONSE_SIZE = 200 };

static ow_str response_bytes;
static ow_attempt *pending_attempt; /* its latest request has no response yet */
static ow_buf transcript;

static void on_attempt_start(ow_attempt *attempt, void *) {
    ow_message request;
    const char *reason;
    REQUIRE(!ow_test_read_request(attempt, SIZE_MAX, ow_current.scope->arena, &request, &reason));
    REQUIRE_SAME(request.target, attempt->request->target);
    ow_buf_printf(&transcript, "%s %s %s\n", request.method, attempt->origin->text.data,
                  request.target.data);
    pending_attempt = attempt;
}

static void ignore_cancel(ow_attempt *) {}

static ow_str describe_result(const char *method, bool split) {
    ow_future *future = ow_fetch("http://upstream.invalid/a/b", .method = method, .redirects = 2);
    while (pending_attempt) {
        ow_attempt *attempt = pending_attempt;
        pending_attempt = NULL;
        for (ow_str rest = response_bytes; rest.len && !pending_attempt && !ow_settled(future);) {
            ow_str input = fuzz_take_chunk(&rest, split);
            if (ow_h1_read_response(attempt, &input, false) == OW_H1_RESPONSE_COMPLETE)
                ow_attempt_finish(attempt);
        }
        if (!pending_attempt && !ow_settled(future) && attempt->response)
            ow_buf_add(&transcript, ow_buf_as_str(&attempt->response->body_buffer.bytes));
    }
    ow_cancel(future);
    ow_entries headers = ow_result_headers(future);
    fuzz_require_valid_headers(headers);
    REQUIRE(ow_result_body(future).len <= MAX_RESPONSE_SIZE);
    ow_buf_printf(&transcript, "%s %d ", ow_status_name(ow_result_status(future)),
                  ow_result_code(future));
    ow_buf_add(&transcript, ow_result_body(future));
    fuzz_append_entries(&transcript, headers);
    return ow_buf_finish(&transcript, ow_current.scope->arena);
}

static ow_status compare_results(void *arg) {
    static const char *const methods[] = {"GET", "POST", "HEAD"};
    ow_client *client = arg;
    static const ow_http_transport transport = {.start = on_attempt_start, .cancel = ignore_cancel};
    client->fetch_options.transport = &transport;
    client->fetch_options.max_response_size = MAX_RESPONSE_SIZE;
    for (size_t i = 0; i < OW_ARRAY_SIZE(methods); i++)
        REQUIRE_SAME(describe_result(methods[i], false), describe_result(methods[i], true));
    return OW_OK;
}

void fuzz(ow_str input, ow_arena *) {
    response_bytes = input;
    ow_app *app = ow_app_new(0, NULL);
    ow_app_default(app, "log.level", "error");
    REQUIRE(ow_test_run(app, compare_results, &app->client) == OW_OK);
}
