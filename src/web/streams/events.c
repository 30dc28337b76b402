/* Server-sent events, as the HTML standard defines them. Every line of the data gets its own
 * `data:`, so no text can begin a field or end the event. */
#include "web/streams/writer.h"

/* A browser drops one space after the colon, so a value's own first space is kept. */
static void add_field(ow_buf *out, ow_str name, ow_str value) {
    if (!value.data)
        return;
    ow_buf_add(out, name);
    ow_buf_add(out, OW_STR(": "));
    ow_buf_add(out, value);
    ow_buf_add_char(out, '\n');
}

/* A line ends with CR, LF or both. */
static void add_data(ow_buf *out, ow_str text) {
    while (text.data) {
        ow_str line = ow_str_cut(&text, '\n');
        if (text.data && line.len && line.data[line.len - 1] == '\r')
            line.len--;
        while (line.data)
            add_field(out, OW_STR("data"), ow_str_cut(&line, '\r'));
    }
}

static void add_event(ow_stream_writer *self, const ow_stream_message *message) {
    add_field(&self->unsent, OW_STR("event"), message->event);
    add_field(&self->unsent, OW_STR("id"), message->id);
    add_data(&self->unsent, message->data);
    ow_buf_add_char(&self->unsent, '\n');
}

static void add_comment(ow_stream_writer *self) {
    ow_buf_add(&self->unsent, OW_STR(":\n\n"));
}

ow_status ow_start_events_with(ow_request *req, const ow_events_options *options) {
    static const ow_stream_writer_kind kind = {.encode = add_event, .write_heartbeat = add_comment};
    ow_stream_writer *self;
    OW_TRY(ow_stream_writer_new(&self, req, &kind, sizeof *self, "ow_start_events"));
    self->idle_ms = options->idle_ms ? options->idle_ms : OW_STREAM_IDLE_MS;
    self->heartbeat_ms = options->heartbeat_ms ? options->heartbeat_ms : OW_HEARTBEAT_MS;
    self->endless = true;
    if (options->retry_ms > 0) {
        ow_buf_add(&self->unsent, OW_STR("retry: "));
        ow_buf_add_int(&self->unsent, options->retry_ms);
        ow_buf_add(&self->unsent, OW_STR("\n\n"));
    }
    /* X-Accel-Buffering makes nginx forward each event immediately. */
    if (!ow_request_add_default_header(req, OW_STR("Cache-Control"), OW_STR("no-store")) ||
        !ow_request_add_default_header(req, OW_STR("X-Accel-Buffering"), OW_STR("no")))
        return ow_request_fail(req, OW_NO_MEMORY, "no memory for the response");
    OW_TRY(ow_request_set_response(req, OW_STR(""), OW_STR("text/event-stream"), NULL));
    return ow_stream_writer_start(self);
}
