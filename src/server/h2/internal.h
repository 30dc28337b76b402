/* The state that the files of an HTTP/2 connection share: connection.c has its lifecycle and
 * limits, head.c and reader.c turn streams into requests, and writer.c sends the responses.
 *
 * An h2_request lives in its exchange's arena, and references that scope until nghttp2 closes its
 * stream. No call from the service closes a stream, so a request outlives every call that it makes
 * to the service. */
#pragma once

#include "http/h2.h"
#include "server/body_receiver.h"
#include "server/close_policy.h"

typedef enum : uint8_t {
    H2_SERVING,
    H2_GOAWAY_SENT, /* the first GOAWAY is sent; streams in transit are still accepted */
    H2_DRAINING,    /* the second GOAWAY has set `last_stream_id` */
    H2_SENDING,     /* the session is over, and its output must drain */
    H2_LINGERING,   /* input is discarded, since unread input causes a reset */
    H2_CLOSED,
} h2_state;

/* The head of a request, while it arrives. */
typedef struct {
    ow_h2_headers headers;
    ow_buf target;
    const char *method; /* NULL if it is not known */
    size_t size;
    ow_time deadline; /* OW_NEVER between heads */
    int32_t id;
} h2_head;

typedef struct {
    ow_stream stream;
    ow_h2 h2;
    ow_server_loop *server_loop;
    ow_peer *peer;
    ow_list link, requests;
    h2_head head;
    ow_timer timer;   /* fires by the earliest deadline of the connection or its requests */
    ow_time deadline; /* of the state; while H2_SERVING it counts only with no requests */
    ow_time write_deadline;
    ow_time last_data_sent_at; /* the latest DATA frame */
    ow_time credited_at;
    int64_t frame_credit;   /* in frames */
    int32_t last_stream_id; /* of the streams that may be served */
    h2_state state;
    ow_linger linger;
} h2_connection;

typedef enum : uint8_t {
    H2_RECEIVING, /* the exchange has not started, so the transport closes it */
    H2_HANDLING,
    H2_RESPONDING,
    H2_ABORTED, /* all that is left is for its stream to close */
} h2_stage;

typedef enum : uint8_t { H2_BODY_DISCARDED, H2_BODY_FLOWING, H2_BODY_PAUSED } h2_body_state;
typedef enum : uint8_t { H2_OUTPUT_COMPLETE, H2_OUTPUT_OPEN, H2_OUTPUT_ABORTED } h2_output_state;

typedef struct {
    ow_server_transport transport;
    h2_connection *connection;
    ow_exchange *exchange;
    ow_list link;
    ow_time deadline;

    ow_body_receiver receiver;
    ow_buf input_buffer; /* received while paused; bounded by the stream's window */
    ow_loop_callback callback;

    ow_body_writer writer;
    ow_buf output_buffer; /* from `writer`; unless it is empty, `unsent` is its suffix */
    ow_str unsent;

    int32_t id;
    h2_stage stage;
    h2_body_state body_state;
    h2_output_state output;
    bool end_stream_received : 1; /* the client has sent the whole request */
    bool body_delivered : 1;      /* `receiver` has had the last chunk */
    bool continue_pending : 1;
} h2_request;

static inline h2_connection *get_connection(void *user_data) {
    return OW_CONTAINER_OF(user_data, h2_connection, h2);
}

static inline nghttp2_session *get_session(const h2_request *request) {
    return request->connection->h2.session;
}

static inline const ow_server_options *get_h2_options(const h2_connection *self) {
    return &self->server_loop->server->options;
}

/* Sets `*deadline`, a field of the connection or of one of its requests, to `time`. */
void ow_h2_set_deadline(h2_connection *self, ow_time *deadline, ow_time time);

/* Allows the client `frames` more frames, in return for useful work. */
static inline void add_frame_credit(h2_connection *self, int64_t frames) {
    self->frame_credit += frames;
}

/* Aborts the request, and resets its stream. */
void ow_h2_request_reset(h2_request *request, uint32_t code, ow_status status);

void ow_h2_head_add(h2_head *head, ow_str name, ow_str value, size_t limit);
void ow_h2_head_free(h2_head *head);

/* Moves the head to the exchange. Returns OW_RECEIVE_READ or OW_RECEIVE_REJECT. */
ow_receive_result ow_h2_head_finish(h2_head *head, ow_exchange *exchange, size_t limit);

/* Called when the header block of stream `id` is complete. */
void ow_h2_request_begin(h2_connection *self, int32_t id, bool end_stream);
/* Must not be called in H2_BODY_DISCARDED. */
void ow_h2_request_on_data(h2_request *request, ow_str chunk);
void ow_h2_request_end(h2_request *request);

/* Stops receiving the body, and passes `status` and `reason` to a streaming sink. */
void ow_h2_close_body(h2_request *request, int status, const char *reason);
void ow_h2_send_continue(h2_request *request);

/* Sends an error response for an exchange that has not started. `reason` is static. */
OW_COLD void ow_h2_reject_request(h2_request *request, int status, const char *reason);
void ow_h2_respond(ow_server_transport *transport, ow_exchange *exchange);
int ow_h2_on_send_data(nghttp2_session *session, nghttp2_frame *frame, const uint8_t *frame_head,
                       size_t len, nghttp2_data_source *source, void *user_data);
