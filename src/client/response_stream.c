/* What is buffered is bounded by pausing the socket, or on HTTP/2 by the stream's window. The
 * reader decompresses, a chunk at a time, so a small body that expands to a huge one takes no more
 * memory. */
#include "client/response_stream.h"

constexpr size_t CHUNK_SIZE = 64 * 1024;

static ow_attempt *get_attempt(const ow_response_stream *self) {
    return self->response->streaming_attempt;
}

static void stop_stream(ow_future *future, ow_status) {
    ow_response_stream *self = (ow_response_stream *)future;
    ow_attempt_cancel(get_attempt(self));
    ow_chunk_reader_wake(&self->reader);
}

static void describe_stream(const ow_future *future, ow_buf *label) {
    const ow_future *call = get_attempt((const ow_response_stream *)future)->request->future;
    ow_buf_add(label, OW_STR("the body of "));
    call->kind->describe(call, label);
}

static bool on_data(ow_body_consumer *consumer, ow_str bytes) {
    ow_response_stream *self = OW_CONTAINER_OF(consumer, ow_response_stream, consumer);
    ow_chunk_reader_append(&self->reader, bytes);
    if (self->is_splicing) /* it is notified of bytes that are still in the socket */
        ow_chunk_reader_wake(&self->reader);
    if (self->reader.received.failed) {
        ow_buf_free(&self->reader.received);
        return false;
    }
    if (self->reader.received.len >= CHUNK_SIZE)
        ow_attempt_pause(get_attempt(self), true);
    return true;
}

static void on_end(ow_body_consumer *consumer, ow_status status, const char *reason) {
    ow_response_stream *self = OW_CONTAINER_OF(consumer, ow_response_stream, consumer);
    ow_chunk_reader_wake(&self->reader);
    if (status == OW_OK)
        ow_future_settle(&self->future, OW_OK);
    else
        ow_future_fail(&self->future, status, "%s", reason);
}

static void free_decoder(void *decoder) {
    ow_body_buffer_free(decoder);
}

void ow_response_stream_start(ow_response_stream *self, ow_client_response *response) {
    static const ow_future_kind kind = {stop_stream, describe_stream};
    ow_scope *scope = response->streaming_attempt->request->future->scope;
    self->response = response;
    self->consumer = (ow_body_consumer){on_data, on_end};
    response->consumer = &self->consumer;
    ow_future_start(&self->future, &kind, scope);
    ow_chunk_reader_init(&self->reader, ow_scope_get_memory_owner(scope));
    ow_scope_defer(ow_scope_get_memory_owner(scope), &self->cleanup, free_decoder,
                   &response->body_buffer);
}

static void on_idle_timeout(ow_timer *timer) {
    ow_response_stream *self = OW_CONTAINER_OF(timer, ow_response_stream, reader.idle_timer);
    ow_attempt_failf(get_attempt(self), OW_TIMEOUT, "no response data for .idle_ms=%lld",
                     (long long)self->idle_ms);
}

static ow_status wait_for_data(ow_response_stream *self) {
    ow_attempt_pause(get_attempt(self), false);
    return ow_chunk_reader_wait(&self->reader, self->idle_ms, on_idle_timeout);
}

ow_stream *ow_response_stream_get_splice_source(const ow_response_stream *self,
                                                uint64_t *max_count) {
    const ow_client_response *response = self->response;
    ow_stream *connection = ow_attempt_get_connection(get_attempt(self));
    *max_count = response->reader.remaining - 1;
    bool is_unencoded = connection && !connection->tls && !self->reader.received.len &&
                        !response->body_buffer.inflater &&
                        response->reader.state == OW_H1_IN_SIZED_BODY;
    return is_unencoded && response->reader.remaining > CHUNK_SIZE ? connection : NULL;
}

ow_status ow_response_stream_skip(ow_response_stream *self, size_t count) {
    self->response->reader.remaining -= count;
    ow_attempt_get_connection(get_attempt(self))->notify_only = self->is_splicing = true;
    ow_status status = wait_for_data(self);
    self->is_splicing = false;
    return status;
}

/* Takes all that has been received, or else waits for some. It is empty at the end. */
static ow_status take_chunk(ow_response_stream *self, ow_str *chunk) {
    ow_chunk_reader_release(&self->reader);
    while (!self->reader.received.len && ow_future_is_pending(&self->future))
        OW_TRY(wait_for_data(self));
    ow_status status = self->future.scope->cancelled;
    if (status == OW_OK && !self->reader.received.len)
        status = self->future.status;
    if (status != OW_OK)
        return ow_fail(status, "%s", ow_result_error(&self->future));
    *chunk = ow_chunk_reader_take(&self->reader);
    ow_attempt_pause(get_attempt(self), false);
    ow_attempt_consume(get_attempt(self), chunk->len);
    return OW_OK;
}

OW_COLD static ow_status fail_decoding(ow_response_stream *self, ow_status status) {
    self->decode_error = status;
    ow_future_cancel(&self->future, status);
    ow_buf label = {};
    describe_stream(&self->future, &label);
    ow_fail(status, "%.*s: %s", OW_STR_ARGS(ow_buf_as_str(&label)), ow_describe_body_error(status));
    ow_buf_free(&label);
    return status;
}

static ow_status decode_chunk(ow_response_stream *self, ow_str *chunk) {
    ow_body_buffer *decoder = &self->response->body_buffer;
    if (self->decode_error)
        return fail_decoding(self, self->decode_error);
    if (self->compressed.len) /* a reader that never waits must not block the loop */
        OW_TRY(ow_sleep(0));
    ow_buf_free(&decoder->bytes);
    for (;;) {
        ow_status status = ow_body_buffer_decode(decoder, &self->compressed, CHUNK_SIZE / 2);
        if (status != OW_OK)
            return fail_decoding(self, status);
        if (decoder->bytes.len)
            break;
        OW_TRY(take_chunk(self, &self->compressed));
        if (!self->compressed.len)
            return ow_body_buffer_is_truncated(decoder) ? fail_decoding(self, OW_BAD_REPLY) : OW_OK;
    }
    decoder->bytes.data[decoder->bytes.len] = '\0'; /* a buffer always has a spare byte */
    *chunk = ow_buf_as_str(&decoder->bytes);
    return OW_OK;
}

ow_status ow_response_stream_read(ow_response_stream *self, ow_str *chunk) {
    if (self->is_reading)
        return ow_fail_current_scope(OW_MISUSE, "ow_read_reply: another task is already reading");
    ow_scope *scope = self->future.scope; /* which another task may close meanwhile */
    ow_scope_ref(scope);
    self->is_reading = true;
    ow_status status =
        self->response->body_buffer.inflater ? decode_chunk(self, chunk) : take_chunk(self, chunk);
    self->is_reading = false;
    if (status == OW_OK && scope->cancelled) {
        *chunk = OW_STR("");
        status = scope->cancelled;
    }
    ow_scope_unref(scope);
    return status;
}
