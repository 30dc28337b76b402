/* The body of a streamed response. Its call settles at the head, and the body is a second future in
 * the same scope, which takes over the attempt. */
#pragma once

#include "client/attempt.h"
#include "http/chunk_reader.h"

constexpr int64_t OW_DEFAULT_RESPONSE_IDLE_MS = 60000;

typedef struct ow_response_stream {
    ow_future future; /* pending until the last byte has been received */
    int64_t idle_ms;  /* set before it starts */
    ow_body_consumer consumer;
    ow_client_response *response;
    ow_chunk_reader reader;
    ow_str compressed;      /* the part of the reader's chunk that has not been decoded */
    ow_status decode_error; /* sticky */
    ow_cleanup cleanup;
    bool is_reading, is_splicing;
} ow_response_stream;

/* `response` has its head, and a `streaming_attempt`. */
void ow_response_stream_start(ow_response_stream *self, ow_client_response *response);

/* As ow_read_reply. Suspends. */
ow_status ow_response_stream_read(ow_response_stream *self, ow_str *chunk);

/* For a reader that splices from the socket: the connection, if the body's next bytes are on it
 * unencoded and many are left; or NULL. It may take `*max_count`, which leaves the last byte to end
 * the response in the usual way. */
ow_stream *ow_response_stream_get_splice_source(const ow_response_stream *self,
                                                uint64_t *max_count);

/* Records that `count` bytes were spliced, and waits for more or for any other event. Suspends. */
ow_status ow_response_stream_skip(ow_response_stream *self, size_t count);
