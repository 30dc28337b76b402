/* An HTTP/1 connection as the body writer of a streamed response. */
#include "server/h1/internal.h"

/* When closing the connection delimits the body, only a reset shows that it was truncated.
 * SO_LINGER is set from the start, which also covers a crash. */
void ow_connection_set_reset_on_close(connection *self, bool reset) {
    self->reset_on_close = reset;
    ow_socket_set_reset_on_close(self->stream.watch.fd, reset);
}

/* Avoids printf, which would touch a second page of the writing task's stack. */
static void add_chunk_size(ow_buf *out, size_t size) {
    for (int shift = (63 - __builtin_clzll(size)) / 4 * 4; shift >= 0; shift -= 4)
        ow_buf_add_char(out, "0123456789abcdef"[size >> shift & 15]);
    ow_buf_add(out, OW_STR("\r\n"));
}

static bool write_chunk(ow_body_writer *writer, ow_str chunk) {
    connection *self = OW_CONTAINER_OF(writer, connection, writer);
    ow_buf *out = ow_stream_get_output(&self->stream);
    if (self->chunked)
        add_chunk_size(out, chunk.len);
    ow_buf_add(out, chunk);
    if (self->chunked)
        ow_buf_add(out, OW_STR("\r\n"));
    return !out->failed && ow_stream_get_unsent_size(&self->stream) < OW_HIGH_WATER;
}

static void end_body(ow_body_writer *writer, bool complete) {
    connection *self = OW_CONTAINER_OF(writer, connection, writer);
    if (!complete) {
        ow_connection_abort_response(self);
        return;
    }
    if (self->chunked)
        ow_buf_add(ow_stream_get_output(&self->stream), OW_STR("0\r\n\r\n"));
    ow_connection_end_response(self);
}

static ow_stream *get_splice_stream(ow_body_writer *writer) {
    connection *self = OW_CONTAINER_OF(writer, connection, writer);
    return self->chunked || self->stream.tls || self->stream.out.failed ? NULL : &self->stream;
}

void ow_connection_prepare_writer(connection *self, const ow_response *response) {
    bool length_unknown = response->source->length == OW_UNKNOWN_LENGTH;
    self->tunnel = response->status == 101;
    self->chunked = length_unknown && !self->http_1_0 && !self->tunnel;
    if (length_unknown && !self->chunked)
        self->next_action = NEXT_LINGER;
    /* the handler may still read the body, and 100 cannot follow the head */
    ow_connection_send_continue(self);
}

void ow_connection_open_writer(connection *self, ow_exchange *exchange) {
    static const ow_body_writer_kind kind = {write_chunk, end_body, get_splice_stream};
    ow_body_source *source = exchange->response.source;
    if (self->tunnel && source->tunnel)
        ow_connection_open_tunnel(self, source->tunnel);
    else if (source->length == OW_UNKNOWN_LENGTH && !self->chunked)
        ow_connection_set_reset_on_close(self, true);
    ow_connection_set_state(self, STREAMING, get_options(self)->write_timeout_ms);
    ow_body_writer_open(&self->writer, &kind, source, exchange);
    ow_connection_schedule_input(self);
}
