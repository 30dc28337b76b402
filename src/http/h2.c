/* Moving bytes between nghttp2 and a stream. Frames are serialized only while less than
 * MAX_UNSENT_BYTES is unsent, so a body is not buffered twice, and a later body can interleave with
 * it. */
#include "http/h2.h"

#include <arpa/inet.h>

enum { MAX_UNSENT_BYTES = 64 * 1024, FRAME_HEADER_SIZE = 9, FRAME_TYPE_OFFSET = 3 };

static nghttp2_option *options_new(void) {
    nghttp2_option *options = NULL;
    if (nghttp2_option_new(&options) != 0)
        return NULL;
    nghttp2_option_set_no_auto_window_update(options, 1);
    nghttp2_option_set_no_closed_streams(options, 1);
    /* The server limits resets relative to completed work; a fixed rate limit would disconnect a
     * proxy. */
    nghttp2_option_set_stream_reset_rate_limit(options, UINT32_MAX, UINT32_MAX);
    return options;
}

bool ow_h2_start(ow_h2 *h2, const ow_h2_kind *kind, ow_stream *stream,
                 const nghttp2_settings_entry *settings, size_t count) {
    *h2 = (ow_h2){.kind = kind, .stream = stream, .goaway_stream_id = INT32_MAX};
    nghttp2_session_callbacks *callbacks = NULL;
    nghttp2_option *options = options_new();
    nghttp2_session *session = NULL;
    nghttp2_mem allocator = ow_h2_make_allocator(&h2->memory);
    if (options && nghttp2_session_callbacks_new(&callbacks) == 0) {
        kind->set_callbacks(callbacks);
        if ((kind->is_server ? nghttp2_session_server_new3 : nghttp2_session_client_new3)(
                &session, callbacks, h2, options, &allocator) == 0)
            h2->session = session;
    }
    nghttp2_session_callbacks_del(callbacks);
    nghttp2_option_del(options);
    if (!h2->session || nghttp2_submit_settings(session, NGHTTP2_FLAG_NONE, settings, count) != 0)
        ow_h2_free(h2);
    ow_h2_schedule_send(h2);
    return h2->session != NULL;
}

void ow_h2_free(ow_h2 *h2) {
    nghttp2_session_del(h2->session);
    h2->session = NULL;
    ow_h2_memory_free(&h2->memory);
    ow_loop_callback_cancel(&h2->send_callback);
}

static uint32_t get_goaway_code(int error) {
    if (error == NGHTTP2_ERR_BAD_CLIENT_MAGIC)
        return NGHTTP2_PROTOCOL_ERROR;
    bool flood = error == NGHTTP2_ERR_FLOODED || error == NGHTTP2_ERR_TOO_MANY_CONTINUATIONS;
    return flood ? NGHTTP2_ENHANCE_YOUR_CALM : NGHTTP2_INTERNAL_ERROR;
}

/* The last stream id of a GOAWAY must never increase (RFC 9113, section 6.8). nghttp2's value does,
 * when streams arrive while an earlier GOAWAY waits to be sent. */
OW_COLD static void send_goaway(ow_h2 *h2, const uint8_t *frame, size_t len) {
    uint32_t id;
    memcpy(&id, frame + FRAME_HEADER_SIZE, sizeof id);
    h2->goaway_stream_id = OW_MIN(h2->goaway_stream_id, ntohl(id));
    id = htonl(h2->goaway_stream_id);
    ow_buf *out = ow_stream_get_output(h2->stream);
    ow_buf_add(out, (ow_str){(const char *)frame, FRAME_HEADER_SIZE});
    ow_buf_add(out, (ow_str){(const char *)&id, sizeof id});
    ow_buf_add(out, ow_str_skip((ow_str){(const char *)frame, len}, FRAME_HEADER_SIZE + sizeof id));
}

/* After a fatal error nghttp2 can send nothing, so this GOAWAY is written by hand. */
OW_COLD static void fail_session(ow_h2 *h2, int error) {
    error = h2->callback_error ? h2->callback_error : error;
    const uint32_t payload[] = {
        htonl((uint32_t)nghttp2_session_get_last_proc_stream_id(h2->session)),
        htonl(get_goaway_code(error))};
    uint8_t frame[FRAME_HEADER_SIZE + sizeof payload] = {0, 0, sizeof payload, NGHTTP2_GOAWAY};
    memcpy(frame + FRAME_HEADER_SIZE, payload, sizeof payload);
    send_goaway(h2, frame, sizeof frame);
    h2->kind->on_closed(h2, error);
}

static bool is_writable(const ow_h2 *h2) {
    return ow_stream_get_unsent_size(h2->stream) < MAX_UNSENT_BYTES;
}

static void send_frames(ow_loop_callback *callback) {
    ow_h2 *h2 = OW_CONTAINER_OF(callback, ow_h2, send_callback);
    const uint8_t *frame = NULL;
    ssize_t len = 0;
    while (is_writable(h2) && (len = nghttp2_session_mem_send(h2->session, &frame)) > 0) {
        if (len > FRAME_HEADER_SIZE &&
            frame[FRAME_TYPE_OFFSET] == NGHTTP2_GOAWAY) /* each chunk is one frame */
            send_goaway(h2, frame, (size_t)len);
        else
            ow_buf_add(ow_stream_get_output(h2->stream),
                       (ow_str){(const char *)frame, (size_t)len});
    }
    h2->write_blocked = !is_writable(h2);
    ow_loop_callback_cancel(callback); /* this pass covered what the callbacks submitted */
    if (len < 0)
        fail_session(h2, (int)len);
    else if (!h2->write_blocked && !nghttp2_session_want_read(h2->session) &&
             !nghttp2_session_want_write(h2->session))
        h2->kind->on_closed(h2, 0);
}

void ow_h2_schedule_send(ow_h2 *h2) {
    if (h2->session)
        ow_loop_queue_flush(&h2->send_callback, send_frames);
}

/* Other errors mean that the stream's state has changed, and need no handling. */
void ow_h2_on_submitted(ow_h2 *h2, int result) {
    if (result && nghttp2_is_fatal(result))
        ow_stream_get_output(h2->stream)->failed = true;
    ow_h2_schedule_send(h2);
}

void ow_h2_reset_stream(ow_h2 *h2, int32_t id, uint32_t code) {
    ow_h2_on_submitted(h2, nghttp2_submit_rst_stream(h2->session, NGHTTP2_FLAG_NONE, id, code));
}

/* The frames are written in the next iteration, so that a fast reader cannot monopolize the
 * loop. */
void ow_h2_on_flushed(ow_h2 *h2) {
    if (h2->session && h2->write_blocked && is_writable(h2))
        ow_loop_queue_internal(&h2->send_callback, send_frames);
}

void ow_h2_receive(ow_h2 *h2, ow_str bytes) {
    ssize_t used = nghttp2_session_mem_recv(h2->session, (const uint8_t *)bytes.data, bytes.len);
    if (used < 0)
        fail_session(h2, (int)used);
    else
        ow_h2_schedule_send(h2);
}

int ow_h2_send_data(ow_h2 *h2, const uint8_t *frame_header, ow_str data) {
    ow_buf *out = ow_stream_get_output(h2->stream);
    ow_buf_add(out, (ow_str){(const char *)frame_header, FRAME_HEADER_SIZE});
    ow_buf_add(out, data);
    return is_writable(h2) ? 0 : NGHTTP2_ERR_PAUSE;
}
