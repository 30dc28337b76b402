/* The state that the files of an HTTP/1 connection share: connection.c has its lifecycle and
 * output, input.c buffers input until reader.c parses it into requests, and writer.c sends a
 * streamed response. */
#pragma once

#include "http/h1.h"
#include "net/stream.h"
#include "server/body_receiver.h"
#include "server/close_policy.h"
#include "server/h1/file_sender.h"

typedef enum {
    IDLE,
    READING_HEAD,
    READING_BODY,
    AWAITING_SINK, /* the body sink has paused input */
    HANDLING,
    STREAMING, /* `writer` is open */
    SENDING,   /* the output must drain before anything else happens */
    LINGERING, /* output is complete; input is discarded, since unread input causes a reset */
    CLOSED,
} connection_state;

typedef enum { NEXT_KEEP_ALIVE, NEXT_CLOSE, NEXT_LINGER } response_action;

/* Every waiting request has one, so it is kept small. */
typedef struct {
    ow_stream stream;
    ow_server_transport transport;
    ow_server_loop *server_loop;
    ow_peer *peer;
    ow_list link;
    ow_loop_callback callback;
    ow_timer timer;

    ow_h1_reader reader;
    ow_body_receiver receiver;
    ow_buf input_buffer;

    ow_exchange *exchange;       /* from its head until its response */
    ow_scope *body_owner;        /* referenced while the stream sends from its arena */
    ow_file_sender *file_sender; /* runs after the stream's output is flushed */
    ow_body_writer writer;
    uint32_t input_offset;
    uint8_t pipelined_count;
    ow_linger linger;
    connection_state state : 4;
    response_action next_action : 2; /* what follows the response */
    bool http_1_0 : 1;
    bool continue_pending : 1; /* the client is waiting for 100 Continue */
    bool sink_ready : 1;       /* a streaming sink is not paused */
    bool chunked : 1;          /* `writer` uses chunked encoding */
    bool tunnel : 1;           /* the protocol has been switched */
    bool copy_timer_armed : 1; /* `timer` copies the borrowed body; the write timeout follows */
    bool streams_file : 1;
    bool has_served : 1;
    bool reset_on_close : 1; /* closing resets the client */
} connection;

static inline const ow_server_options *get_options(const connection *self) {
    return &self->server_loop->server->options;
}

static inline bool is_reading(const connection *self) {
    return self->state == IDLE || self->state == READING_HEAD || self->state == READING_BODY;
}

/* Enters `state`, with a timeout of `timeout_ms`. */
void ow_connection_set_state(connection *self, connection_state state, int64_t timeout_ms);

/* Sends an error response for the current request, and accepts no further request. `reason` is
 * static. */
OW_COLD void ow_connection_reject_request(connection *self, int status, const char *reason);

/* Transfers the socket to an HTTP/2 connection, and closes `self`. See ow_h2_connection_adopt for
 * `rest`. */
void ow_connection_switch_to_h2(connection *self, ow_str rest);

/* The first sends the pending output before closing. The second discards it. */
void ow_connection_flush_and_close(connection *self, response_action next_action);
void ow_connection_close(connection *self);

/* The stream's `get_read_buffer` and `on_data` events, and its EOF. */
ow_mutable_span ow_connection_get_read_buffer(ow_stream *stream, ow_mutable_span default_buffer);
void ow_connection_on_data(ow_stream *stream, ow_str input);
void ow_connection_on_eof(connection *self);

/* Parses `input_buffer`. */
void ow_connection_process_input(connection *self);

/* Queues ow_connection_process_input, if there is buffered input or an EOF to handle. */
void ow_connection_schedule_input(connection *self);

/* The response has been written completely, or has been aborted. */
void ow_connection_end_response(connection *self);
void ow_connection_abort_response(connection *self);

/* Called before and after the head of a streamed response is written, respectively. */
void ow_connection_prepare_writer(connection *self, const ow_response *response);
void ow_connection_open_writer(connection *self, ow_exchange *exchange);
void ow_connection_set_reset_on_close(connection *self, bool reset);

/* Sends "100 Continue", if the client is waiting for it. */
void ow_connection_send_continue(connection *self);

/* Stops receiving a streamed body. The input is then desynchronized, so the connection will
 * close. */
void ow_connection_abort_body(connection *self, int status, const char *reason);

/* Gives all further input to the streaming `sink`. */
void ow_connection_open_tunnel(connection *self, ow_body_sink *sink);

/* Parses until a request is complete or rejected, or must wait, and leaves the rest in `*input`. */
void ow_connection_parse_input(connection *self, ow_str *input);
