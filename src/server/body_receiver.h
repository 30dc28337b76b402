/* Receiving a request: the logic that HTTP/1 and HTTP/2 share.
 *
 * A transport opens an exchange, fills in its head, splits its target and has the service route it.
 * If there is no body, or the route accepts none, it then starts the exchange. Otherwise it calls
 * ow_body_receiver_begin, then ow_body_receiver_feed for each chunk, and performs the action that
 * they return. */
#pragma once

#include "http/body_buffer.h"
#include "server/server.h"

/* The state of an incoming body. Zero-initialize it. */
typedef struct ow_body_receiver {
    ow_body_buffer body;
    ow_body_sink *sink; /* unless NULL, receives the body instead of `body` */
    size_t max_body;    /* with a sink, the bytes still allowed */
} ow_body_receiver;

typedef enum ow_receive_action {
    OW_RECEIVE_READ,   /* continue reading the body */
    OW_RECEIVE_PAUSE,  /* stop reading until the sink resumes */
    OW_RECEIVE_START,  /* start the exchange; a streaming sink begins paused */
    OW_RECEIVE_DONE,   /* the body of a started exchange is complete */
    OW_RECEIVE_REJECT, /* respond with the error or, if streaming, close the receiver with it */
} ow_receive_action;

typedef struct ow_receive_result {
    ow_receive_action action;
    int error_status;
    const char *reason; /* static */
} ow_receive_result;

/* Returns a new exchange with its arrival time and request id; or NULL. */
static inline ow_exchange *ow_exchange_open(ow_server_loop *server_loop) {
    const ow_service *service = server_loop->server->service;
    ow_exchange *exchange = service->open(service);
    if (exchange) {
        exchange->arrived_at = ow_clock_now();
        exchange->scope.request_id = server_loop->next_request_id++;
    }
    return exchange;
}

/* Records that the transport has rejected an exchange that has not started. */
OW_COLD void ow_exchange_record_rejection(const ow_server *server, ow_exchange *exchange,
                                          int status, const char *reason);

/* Passes `exchange` to the service through admission control. `is_pipelined` is true if it is not
 * the first request of one read. */
static inline void ow_exchange_start(ow_server_loop *server_loop, ow_exchange *exchange,
                                     ow_server_transport *transport, bool is_pipelined) {
    exchange->transport = transport;
    ow_admission_enqueue(&server_loop->admission, exchange, is_pipelined);
}

/* Prepares for a body of `length`, which may be OW_UNKNOWN_LENGTH. A sink gets `transport` and
 * `resume`. Returns OW_RECEIVE_READ, _START (for a streaming sink) or _REJECT. */
ow_receive_result ow_body_receiver_begin(ow_body_receiver *self, const ow_server *server,
                                         ow_exchange *exchange, uint64_t length,
                                         ow_body_policy policy, ow_server_transport *transport,
                                         void (*resume)(ow_body_sink *sink));

/* `exchange` is not used if the receiver is streaming. */
ow_receive_result ow_body_receiver_feed(ow_body_receiver *self, ow_exchange *exchange, ow_str chunk,
                                        bool last);

/* Call after a non-streaming sink resumes. `complete` is whether it has had the last chunk. */
ow_receive_result ow_body_receiver_on_resume(ow_body_receiver *self, bool complete);

/* Whether the body is still coming to an exchange that has started. */
static inline bool ow_body_receiver_is_streaming(const ow_body_receiver *self) {
    return self->sink && self->sink->on_error;
}

/* Stops receiving, and passes `status` and `reason` to a streaming sink. Idempotent. Required
 * before the transport releases the exchange. */
void ow_body_receiver_close(ow_body_receiver *self, int status, const char *reason);
