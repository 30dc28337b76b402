/* Each kind of stream. A handler in await_gate resumes when the test requests /gate. */
#include "support/echo.h"

#include <outwait.h>

#include <stdatomic.h>
#include <string.h>

static atomic_int gate_generation;

static ow_status open_gate(ow_request *) {
    gate_generation++;
    return OW_OK;
}

static ow_status await_gate(int generation) {
    OW_WHILE (gate_generation == generation)
        OW_TRY(ow_sleep(2));
    return OW_OK;
}

static ow_status write_two_chunks(ow_request *req) {
    int generation = gate_generation;
    OW_TRY(ow_query(req, "events") ? ow_start_events(req)
                                   : ow_start_stream(req, .content_type = "text/plain"));
    OW_TRY(ow_write(req, "first"));
    OW_TRY(await_gate(generation));
    return ow_query(req, "fail") ? OW_FAILED : ow_write(req, "second");
}

static ow_status write_zeros(ow_request *req) {
    static const char kilobyte[1024];
    OW_TRY(ow_start_stream(req));
    for (int64_t remaining = ow_query_int(req, "kb", 1, 0, INT32_MAX); remaining; remaining--) {
        ow_status status = ow_write(req, ((ow_str){kilobyte, sizeof kilobyte}));
        if (status != OW_OK) {
            ow_log_info("writing stopped");
            return status;
        }
    }
    return OW_OK;
}

/* With its WebSocket header, the frame is exactly two of the chunks in which a stream is sent. */
static ow_status write_frame(void *req) {
    static const char frame[128 * 1024 - 10];
    return ow_write(req, ((ow_str){frame, sizeof frame}), .binary = true);
}

static ow_status skip_late_frames(ow_request *req) {
    OW_TRY(ow_start_events(req));
    for (int skipped = 0; skipped < 100;)
        skipped += ow_within(1, write_frame, req) != OW_OK;
    ow_log_info("gave up");
    return OW_OK;
}

static ow_status count_body(ow_request *req) {
    if (ow_query(req, "after"))
        OW_TRY(await_gate((int)ow_query_int(req, "after", 0, 0, INT32_MAX)));
    size_t total = 0;
    ow_str chunk;
    do {
        OW_TRY(ow_read(req, &chunk));
        total += chunk.len;
    } while (chunk.len);
    return ow_send_text(req, ow_format("%zu", total));
}

static ow_status subscribe_to_topic(ow_request *req) {
    OW_TRY(ow_start_events(req, .retry_ms = 10));
    OW_TRY(ow_subscribe(req, ow_param(req, "topic")));
    OW_TRY(ow_write(req, "joined"));
    return ow_await_close(req);
}

static ow_status publish_body(ow_request *req) {
    for (int64_t remaining = ow_query_int(req, "n", 1, 0, INT32_MAX); remaining; remaining--)
        OW_TRY(ow_publish(ow_param(req, "topic"), ow_body(req), .id = ow_query(req, "id")));
    return OW_OK;
}

static ow_status run_commands(ow_request *req) {
    for (ow_websocket_message message;;) {
        OW_TRY(ow_read_message(req, &message));
        const char *text = message.data.data;
        if (!strcmp(text, "return"))
            return OW_OK;
        if (!strcmp(text, "fail"))
            return OW_FAILED;
        if (!strcmp(text, "wait"))
            OW_TRY(await_gate(0));
        else if (!strcmp(text, "pour"))
            OW_WHILE (true)
                OW_TRY(write_frame(req));
        else if (!strncmp(text, "close ", 6))
            OW_TRY(ow_close_websocket(req, 4000, text + 6));
        else if (!strncmp(text, "join ", 5))
            OW_TRY(ow_subscribe(req, text + 5));
        else if (!strncmp(text, "log ", 4))
            ow_log_info("heard", ow_field("text", text + 4));
        else
            OW_TRY(ow_write(req, message.data, .binary = message.binary));
    }
}

static ow_status serve_websocket(ow_request *req) {
    OW_TRY(ow_start_websocket(req, .protocol = "orders",
                              .idle_ms = ow_query_int(req, "idle_ms", 0, 0, INT32_MAX),
                              .ping_ms = ow_query_int(req, "ping_ms", 0, 0, INT32_MAX)));
    ow_status status = run_commands(req);
    if (status == OW_CLOSED)
        ow_log_info("closed", ow_field("code", ow_close_code(req)));
    return status;
}

int main(int argc, char **argv) {
    ow_app *app = ow_app_new(argc, argv);
    ow_use(app, &ow_gzip);
    ow_route(app, "GET /gate", open_gate);
    ow_route(app, "GET /parts", write_two_chunks);
    ow_route(app, "GET /zeros", write_zeros);
    ow_route(app, "GET /frames", skip_late_frames);
    ow_route(app, "POST /count", count_body, .stream_body = true, .max_body = 100 << 20);
    ow_route(app, "POST /echo", echo_body, .stream_body = true);
    ow_route(app, "GET /topics/{topic}", subscribe_to_topic);
    ow_route(app, "POST /topics/{topic}", publish_body);
    ow_route(app, "GET /ws", serve_websocket);
    ow_route(app, "GET /ws/open", serve_websocket, .cross_site = true);
    return ow_app_run(app);
}
