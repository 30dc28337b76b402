/* An attempt: one exchange with one address, through a transport.
 *
 * It buffers and decompresses the response, whichever transport carries it. It knows nothing of
 * other attempts, so a call may have any number, in turn or at once. */
#pragma once

#include "client/message.h"

typedef struct ow_attempt ow_attempt;

/* HTTP/1, HTTP/2, or a replacement for both. It reports through the functions at the end of this
 * file. Only `start` and `cancel` are required. */
typedef struct ow_http_transport {
    /* `context` is the transport's own: a connection pool, or a multiplexer. */
    void (*start)(ow_attempt *attempt, void *context);
    /* Leaves the connection or stream at any stage, and sets `was_in_flight` and `duration_ms`. */
    void (*cancel)(ow_attempt *attempt);
    /* Flow control for a streamed body: by pausing the socket, or by the count of bytes taken. */
    void (*pause)(ow_attempt *attempt, bool is_paused);
    void (*consume)(ow_attempt *attempt, size_t count);
    /* The connection, if the attempt has it to itself. */
    ow_stream *(*get_connection)(const ow_attempt *attempt);
} ow_http_transport;

/* The attempt has ended before each of these and may be started again, unless its response is
 * streamed. Then on_response comes at the head, and on_failure may follow. */
typedef struct ow_attempt_events {
    void (*on_response)(ow_attempt *attempt);
    void (*on_failure)(ow_attempt *attempt, ow_status status, const char *reason);
    /* The TLS handshake chose the other version of HTTP. Nothing was sent. */
    void (*on_protocol_mismatch)(ow_attempt *attempt, bool needs_http2);
} ow_attempt_events;

/* Takes the body of a streamed response. It must be set in the response during on_response. */
typedef struct ow_body_consumer {
    /* False for lack of memory. `bytes` may be empty. */
    bool (*on_data)(struct ow_body_consumer *consumer, ow_str bytes);
    void (*on_end)(struct ow_body_consumer *consumer, ow_status status, const char *reason);
} ow_body_consumer;

struct ow_attempt {
    /* Its owner sets these before it starts. */
    const ow_attempt_events *events;
    const ow_client_request *request;
    const ow_origin *origin;
    uint8_t endpoint_index;

    bool is_unconfirmed : 1; /* the server may have acted on a request that got no response */
    bool was_in_flight : 1; /* it was cancelled after its request went out on its last connection */
    bool has_response_begun : 1;
    uint32_t duration_ms; /* once it has ended: its time at the upstream, not in a queue */
    const ow_http_transport *transport; /* NULL unless it is in progress */
    ow_client_response *response;       /* NULL before its first byte, and after a failure */
    union {
        ow_lease lease; /* of HTTP/1 */
        void *state;    /* of another transport */
    };
};

void ow_attempt_start(ow_attempt *attempt, const ow_http_transport *transport, void *context);

/* Ends it with no event. These are no-ops once it has ended. */
void ow_attempt_cancel(ow_attempt *attempt);
void ow_attempt_pause(ow_attempt *attempt, bool is_paused);
void ow_attempt_consume(ow_attempt *attempt, size_t count);
ow_stream *ow_attempt_get_connection(const ow_attempt *attempt);

/* A transport delivers the response in these steps. False means that the attempt has failed, and
 * must not be touched. The head is `message` and `framing`. */
bool ow_attempt_begin_response(ow_attempt *attempt);
bool ow_attempt_receive_head(ow_attempt *attempt);
bool ow_attempt_receive_body(ow_attempt *attempt, ow_str bytes);

/* The response is complete, and the transport has left its connection or stream. */
void ow_attempt_finish(ow_attempt *attempt);

/* Each cancels the transport first. */
OW_COLD void ow_attempt_fail(ow_attempt *attempt, ow_status status, const char *reason);
OW_COLD OW_PRINTF(3, 4) void ow_attempt_failf(ow_attempt *attempt, ow_status status,
                                              const char *format, ...);
OW_COLD void ow_attempt_report_mismatch(ow_attempt *attempt, bool needs_http2);

/* Discards what has been received, before the transport sends the request again. */
void ow_attempt_discard_response(ow_attempt *attempt);

static inline void ow_attempt_set_duration(ow_attempt *attempt, ow_time started_at) {
    attempt->duration_ms = (uint32_t)OW_MIN((ow_clock_now() - started_at) / OW_MS, UINT32_MAX);
}

/* The reason for a failure of a body buffer, other than its limit. */
const char *ow_describe_body_error(ow_status status);
