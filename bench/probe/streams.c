/* Routes that keep their connection. */
#include "probe.h"

static ow_status events(ow_request *req) {
    int64_t n = ow_query_int(req, "n", 1, 0, INT32_MAX);
    int64_t ms = ow_query_int(req, "ms", 0, 0, PROBE_MAX_MS);
    OW_TRY(ow_start_events(req));
    int64_t k = 0;
    OW_WHILE (++k <= n) {
        OW_TRY(ow_write(req, k));
        if (ms && k < n)
            OW_TRY(ow_sleep(ms));
    }
    return OW_OK;
}

static ow_status subscribe(ow_request *req) {
    OW_TRY(ow_start_events(req));
    OW_TRY(ow_subscribe(req, ow_param(req, "topic")));
    return ow_await_close(req);
}

static ow_status publish(ow_request *req) {
    for (int64_t left = ow_query_int(req, "n", 1, 0, INT32_MAX); left; left--)
        OW_TRY(ow_publish(ow_param(req, "topic"), ow_body(req)));
    return OW_OK;
}

static ow_status echo_messages(ow_request *req) {
    OW_TRY(ow_start_websocket(req));
    for (ow_websocket_message message;;) {
        OW_TRY(ow_read_message(req, &message));
        OW_TRY(ow_write(req, message.data, .binary = message.binary));
    }
}

static ow_status echo_until_closed(ow_request *req) {
    const char *topic = ow_param(req, "topic");
    OW_TRY(ow_start_websocket(req));
    OW_TRY(ow_subscribe(req, topic));
    for (ow_websocket_message message;;) {
        OW_TRY(ow_read_message(req, &message));
        OW_TRY(ow_publish(topic, message.data, .binary = message.binary));
    }
}

void probe_stream_routes(ow_app *app) {
    ow_route(app, "GET /events", events);
    ow_route(app, "GET /topics/{topic}", subscribe);
    ow_route(app, "POST /topics/{topic}", publish);
    ow_route(app, "GET /ws", echo_messages);
    ow_route(app, "GET /ws/{topic}", echo_until_closed);
}
