/* An attempt over HTTP/1.1: lease a connection, write the request, read the response.
 *
 * A connection returns to the pool only when both messages are complete and nothing follows them.
 * Otherwise it is closed, so a late response can never reach another call. */
#include "client/h1/h1.h"
#include "net/tls/session.h"

constexpr int KEEP_ALIVE_MARGIN_MS =
    1000; /* we close an idle connection this long before its server */

static ow_attempt *get_attempt(ow_lease *lease) {
    return OW_CONTAINER_OF(lease, ow_attempt, lease);
}

static ow_stream *get_connection(const ow_attempt *attempt) {
    return ow_lease_get_stream(&attempt->lease);
}

static bool is_sent(const ow_attempt *attempt) {
    const ow_stream *stream = get_connection(attempt);
    return stream && stream->has_sent;
}

static void pause_reading(ow_attempt *attempt, bool is_paused) {
    ow_stream *stream = get_connection(attempt);
    if (stream)
        ow_stream_set_paused(stream, is_paused);
}

static void cancel_lease(ow_attempt *attempt) {
    attempt->was_in_flight = is_sent(attempt);
    if (attempt->lease.connection) /* otherwise it was still in the pool's queue */
        ow_attempt_set_duration(attempt, attempt->lease.stage_started_at);
    ow_lease_cancel(&attempt->lease);
}

/* A server may close an idle connection just as we write to it. The request then goes out once
 * more on a new one, unless that could perform it twice. */
static bool may_resend(const ow_attempt *attempt) {
    return ow_lease_is_reused(&attempt->lease) &&
           (!is_sent(attempt) || ow_client_request_is_idempotent(attempt->request));
}

static void resend(ow_attempt *attempt) {
    attempt->is_unconfirmed |= is_sent(attempt);
    ow_attempt_discard_response(attempt);
    ow_lease_reconnect(&attempt->lease);
}

static int64_t get_keep_alive_ms(const ow_message_framing *framing) {
    int64_t server_ms = framing->keep_alive_ms;
    return server_ms == OW_NO_TIMEOUT ? server_ms
                                      : OW_MAX(server_ms - KEEP_ALIVE_MARGIN_MS, server_ms / 2);
}

static void finish_response(ow_attempt *attempt, bool is_synchronized) {
    const ow_client_response *response = attempt->response;
    if (response->consumer)
        pause_reading(attempt, false);
    ow_attempt_set_duration(attempt, attempt->lease.stage_started_at);
    if (is_synchronized && response->framing.keep_alive && response->message.status != 408 &&
        !ow_stream_get_unsent_size(get_connection(attempt)))
        ow_lease_release(&attempt->lease, get_keep_alive_ms(&response->framing));
    else
        ow_lease_cancel(&attempt->lease);
    ow_attempt_finish(attempt);
}

static void on_granted(ow_lease *lease, ow_stream *stream) {
    ow_attempt *attempt = get_attempt(lease);
    if (stream->tls && ow_tls_is_h2_negotiated(stream->tls)) {
        ow_attempt_report_mismatch(attempt, true);
        return;
    }
    ow_h1_write_request_head(attempt, ow_stream_get_output(stream));
    (void)ow_stream_send_body(stream, attempt->request->body); /* the arena outlasts the lease */
}

static void on_refused(ow_lease *lease, ow_status status, const char *reason) {
    ow_attempt_fail(get_attempt(lease), status, reason);
}

static ow_mutable_span get_read_buffer(ow_lease *lease, ow_mutable_span loop_buffer) {
    const ow_client_response *response = get_attempt(lease)->response;
    if (!response)
        return ow_h1_get_read_buffer(&(ow_h1_reader){}, NULL, loop_buffer);
    return ow_h1_get_read_buffer(&response->reader,
                                 response->consumer ? NULL : &response->body_buffer, loop_buffer);
}

/* Some servers close an idle connection with a 408 (RFC 9110, section 15.5.9). */
static void on_data(ow_lease *lease, ow_str input) {
    ow_attempt *attempt = get_attempt(lease);
    bool can_resend = may_resend(attempt);
    if (!is_sent(attempt)) {
        if (can_resend)
            resend(attempt);
        else
            ow_attempt_fail(attempt, OW_BAD_REPLY, "unexpected data before the request was sent");
        return;
    }
    ow_h1_progress progress = ow_h1_read_response(attempt, &input, can_resend);
    if (progress == OW_H1_RESPONSE_COMPLETE)
        finish_response(attempt, input.len == 0);
    else if (progress == OW_H1_RESPONSE_408)
        resend(attempt);
}

static void on_ended(ow_lease *lease, ow_status status, const char *reason) {
    ow_attempt *attempt = get_attempt(lease);
    const ow_client_response *response = attempt->response;
    if (status == OW_OK && response && response->reader.state == OW_H1_UNTIL_CLOSE)
        finish_response(attempt, false);
    else if (!response && status != OW_NO_MEMORY && may_resend(attempt))
        resend(attempt);
    else
        ow_attempt_fail(attempt, status ? status : OW_DISCONNECTED,
                        status ? reason : ow_status_message(OW_DISCONNECTED));
}

static void start_lease(ow_attempt *attempt, void *shard) {
    static const ow_lease_events events = {on_granted, on_refused, on_data, on_ended,
                                           get_read_buffer};
    ow_lease_start(&attempt->lease, &events, shard);
}

const ow_http_transport ow_h1_transport = {.start = start_lease,
                                           .cancel = cancel_lease,
                                           .pause = pause_reading,
                                           .get_connection = get_connection};
