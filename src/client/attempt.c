/* Receiving a response, whichever transport carries it. */
#include "client/attempt.h"

#include <stdio.h>

static bool is_streaming(const ow_attempt *attempt) {
    return attempt->response && attempt->response->streaming_attempt;
}

void ow_attempt_start(ow_attempt *attempt, const ow_http_transport *transport, void *context) {
    attempt->is_unconfirmed = attempt->was_in_flight = attempt->has_response_begun = false;
    attempt->duration_ms = 0;
    attempt->response = NULL;
    attempt->transport = transport;
    transport->start(attempt, context);
}

void ow_attempt_discard_response(ow_attempt *attempt) {
    if (!attempt->response)
        return;
    ow_h1_reset(&attempt->response->reader);
    ow_body_buffer_free(&attempt->response->body_buffer);
    attempt->response = NULL;
}

void ow_attempt_cancel(ow_attempt *attempt) {
    const ow_http_transport *transport = attempt->transport;
    if (!transport)
        return;
    attempt->transport = NULL;
    attempt->has_response_begun = attempt->response != NULL;
    transport->cancel(attempt);
    attempt->is_unconfirmed |= attempt->was_in_flight;
    if (!is_streaming(attempt))
        ow_attempt_discard_response(attempt);
}

void ow_attempt_pause(ow_attempt *attempt, bool is_paused) {
    if (attempt->transport && attempt->transport->pause)
        attempt->transport->pause(attempt, is_paused);
}

void ow_attempt_consume(ow_attempt *attempt, size_t count) {
    if (attempt->transport && attempt->transport->consume)
        attempt->transport->consume(attempt, count);
}

ow_stream *ow_attempt_get_connection(const ow_attempt *attempt) {
    const ow_http_transport *transport = attempt->transport;
    return transport && transport->get_connection ? transport->get_connection(attempt) : NULL;
}

void ow_attempt_fail(ow_attempt *attempt, ow_status status, const char *reason) {
    ow_attempt_cancel(attempt);
    ow_body_consumer *consumer = is_streaming(attempt) ? attempt->response->consumer : NULL;
    attempt->events->on_failure(attempt, status, reason);
    if (consumer)
        consumer->on_end(consumer, status, reason);
}

void ow_attempt_failf(ow_attempt *attempt, ow_status status, const char *format, ...) {
    char reason[256];
    va_list values;
    va_start(values, format);
    (void)vsnprintf(reason, sizeof reason, format, values);
    va_end(values);
    ow_attempt_fail(attempt, status, reason);
}

void ow_attempt_report_mismatch(ow_attempt *attempt, bool needs_http2) {
    ow_attempt_cancel(attempt);
    attempt->events->on_protocol_mismatch(attempt, needs_http2);
}

const char *ow_describe_body_error(ow_status status) {
    return status == OW_BAD_REPLY ? "the compressed body is corrupt or truncated"
                                  : ow_status_message(status);
}

OW_COLD static bool fail_body(ow_attempt *attempt, ow_status status) {
    const ow_client_options *options = attempt->request->options;
    if (status == OW_REPLY_TOO_LARGE)
        ow_attempt_failf(attempt, status, "the response body exceeds %s.max_reply=%zu",
                         options->pool.section, options->max_response_size);
    else
        ow_attempt_fail(attempt, status, ow_describe_body_error(status));
    return false;
}

bool ow_attempt_begin_response(ow_attempt *attempt) {
    if (attempt->response)
        return true;
    attempt->response =
        ow_arena_alloc(ow_client_request_get_arena(attempt->request), sizeof *attempt->response);
    if (!attempt->response)
        return fail_body(attempt, OW_NO_MEMORY);
    *attempt->response = (ow_client_response){};
    return true;
}

/* They describe the compressed bytes, which the caller does not get. */
static void remove_coding_headers(ow_entries *headers) {
    ow_entry *items = (ow_entry *)headers->items;
    size_t kept_count = 0;
    for (size_t i = 0; i < headers->count; i++)
        if (!ow_str_equal_nocase(items[i].name, OW_STR("Content-Encoding")) &&
            !ow_str_equal_nocase(items[i].name, OW_STR("Content-Length")))
            items[kept_count++] = items[i];
    headers->count = kept_count;
}

static bool prepare_decoding(ow_attempt *attempt) {
    ow_client_response *response = attempt->response;
    const ow_message_framing *framing = &response->framing;
    /* A caller that sets Accept-Encoding gets an unknown coding undecoded, and any if it streams.
     */
    if ((framing->unknown_content_coding || attempt->request->streams_response) &&
        !framing->transfer_compressed &&
        ow_client_request_has_header(attempt->request, OW_STR("Accept-Encoding")))
        return true;
    if (framing->unknown_content_coding || framing->compression_count > 1) {
        ow_attempt_fail(attempt, OW_BAD_REPLY,
                        "the response body has a coding that Accept-Encoding did not offer");
        return false;
    }
    if (!framing->compression_count)
        return true;
    remove_coding_headers(&response->message.headers);
    return ow_body_buffer_enable_inflate(&response->body_buffer) ||
           fail_body(attempt, OW_NO_MEMORY);
}

/* A response that may be retried, be redirected or fail the call is buffered. */
static bool should_stream(const ow_client_request *request, const ow_client_response *response) {
    int status = response->message.status;
    if (!request->streams_response || (response->framing.has_length && !response->framing.length))
        return false;
    if (status < 400)
        return status < 300 ||
               (!request->max_redirects && ow_client_request_accepts_status(request, status));
    return ow_client_request_lists_status(request, status) ||
           (request->expects_any_status && status < 429);
}

bool ow_attempt_receive_head(ow_attempt *attempt) {
    ow_client_response *response = attempt->response;
    bool is_streamed = should_stream(attempt->request, response);
    response->has_head = true;
    if (!is_streamed && response->framing.length > attempt->request->options->max_response_size)
        return fail_body(attempt, OW_REPLY_TOO_LARGE);
    response->body_buffer.content_length = response->framing.length;
    if (!prepare_decoding(attempt))
        return false;
    if (is_streamed) {
        response->streaming_attempt = attempt;
        response->message.body = OW_STR("");
        attempt->events->on_response(attempt);
    }
    return attempt->transport != NULL; /* the event may have cancelled it */
}

bool ow_attempt_receive_body(ow_attempt *attempt, ow_str bytes) {
    ow_client_response *response = attempt->response;
    if (response->consumer)
        return response->consumer->on_data(response->consumer, bytes) ||
               fail_body(attempt, OW_NO_MEMORY);
    ow_status status = ow_body_buffer_add(&response->body_buffer, bytes,
                                          attempt->request->options->max_response_size);
    return status == OW_OK || fail_body(attempt, status);
}

void ow_attempt_finish(ow_attempt *attempt) {
    ow_client_response *response = attempt->response;
    attempt->transport = NULL;
    if (response->consumer) {
        response->consumer->on_end(response->consumer, OW_OK, NULL);
        return;
    }
    ow_status status =
        ow_body_buffer_finish(&response->body_buffer, ow_client_request_get_arena(attempt->request),
                              &response->message.body);
    if (status == OW_OK) {
        attempt->events->on_response(attempt);
        return;
    }
    attempt->is_unconfirmed = attempt->has_response_begun = true;
    ow_attempt_discard_response(attempt);
    fail_body(attempt, status);
}
