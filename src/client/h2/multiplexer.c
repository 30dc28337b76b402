/* Assigning streams to HTTP/2 connections. It is done once in a loop iteration, just before the
 * connections write, and never from within nghttp2. The oldest connection is filled first, so that
 * an iteration's requests leave in one write and a spare connection becomes idle. */
#include "client/h2/internal.h"
#include "net/tls/session.h"

#include <stdlib.h>

enum {
    MAX_STREAMS = 1024, /* on one connection, whatever its server allows */
    /* Frames. Those of cancelled attempts would accumulate for a server that does not read. */
    MAX_QUEUED = 4 * MAX_STREAMS,
    OPEN_TIMEOUT_MS = 10000,
    FAILOVER_OPEN_TIMEOUT_MS = 2000,
};

static h2_connection *get_connection_at(ow_list *link) {
    return OW_CONTAINER_OF(link, h2_connection, link);
}

void ow_multiplexer_fail_unassigned(ow_multiplexer *self, ow_status status, const char *reason) {
    /* Their permits go to other streams, which must not fail with these. */
    ow_list failed;
    ow_list_init(&failed);
    ow_list_splice_back(&failed, &self->unassigned);
    for (ow_list *link; (link = ow_list_pop_front(&failed));)
        ow_attempt_fail(h2_stream_at(link)->attempt, status, reason);
}

static void on_connect_failed(ow_lease *lease, ow_status status, const char *reason) {
    ow_multiplexer_fail_unassigned(OW_CONTAINER_OF(lease, ow_multiplexer, lease), status, reason);
}

static void on_connected(ow_lease *lease, ow_stream *stream) {
    ow_multiplexer *self = OW_CONTAINER_OF(lease, ow_multiplexer, lease);
    ow_multiplexer_wake(self);
    if (!stream->tls || ow_tls_is_h2_negotiated(stream->tls)) {
        if (!ow_h2_connection_open(self))
            ow_lease_fail(lease, OW_NO_MEMORY, ow_status_message(OW_NO_MEMORY));
    } else if (self->options->protocol == OW_PROTOCOL_HTTP2) {
        ow_lease_fail(lease, OW_TLS_FAILED, "the server does not offer HTTP/2");
    } else {
        self->endpoint->is_enabled = false;
        ow_lease_release(lease, OW_NO_TIMEOUT);
    }
}

static void open_connection(ow_multiplexer *self) {
    static const ow_lease_events events = {.on_granted = on_connected,
                                           .on_failed = on_connect_failed};
    self->opening_deadline = ow_time_after(ow_clock_now(), self->options->pool.has_alternatives
                                                               ? FAILOVER_OPEN_TIMEOUT_MS
                                                               : OPEN_TIMEOUT_MS);
    ow_lease_start(&self->lease, &events, self->pool_shard);
}

static bool is_opening(const ow_multiplexer *self) {
    return self->lease.shard || self->opening;
}

static void abort_opening(ow_multiplexer *self) {
    if (self->opening)
        ow_h2_connection_close(self->opening, OW_CONNECT_FAILED,
                               "timed out waiting for SETTINGS that permit a stream");
    else
        ow_lease_fail(&self->lease, OW_CONNECT_FAILED, "timed out connecting for HTTP/2");
}

static void fall_back_to_http1(ow_multiplexer *self) {
    ow_list streams;
    ow_list_init(&streams);
    ow_list_splice_back(&streams, &self->unassigned);
    for (ow_list *link; (link = ow_list_pop_front(&streams));)
        ow_attempt_report_mismatch(h2_stream_at(link)->attempt, false);
}

static size_t get_max_streams(const h2_connection *connection) {
    return OW_MIN(nghttp2_session_get_remote_settings(connection->h2.session,
                                                      NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS),
                  MAX_STREAMS);
}

static bool accepts_streams(const ow_multiplexer *self, const h2_connection *connection) {
    return nghttp2_session_check_request_allowed(connection->h2.session) &&
           (connection == self->opening || get_max_streams(connection)) &&
           nghttp2_session_get_outbound_queue_size(connection->h2.session) < MAX_QUEUED &&
           !ow_pool_shard_is_address_removed(self->pool_shard, &connection->address);
}

static void assign_streams(ow_multiplexer *self, h2_connection *connection) {
    size_t max_streams = get_max_streams(connection);
    if (connection == self->opening && max_streams)
        self->opening = NULL;
    while (connection->stream_count < max_streams && !ow_list_is_empty(&self->unassigned) &&
           nghttp2_session_check_request_allowed(connection->h2.session))
        ow_h2_stream_submit(h2_stream_at(ow_list_pop_front(&self->unassigned)), connection);
}

/* Returns the time at which it next needs servicing. */
static ow_time service_connection(ow_multiplexer *self, h2_connection *connection) {
    if (connection->ping_deadline <= ow_clock_now()) {
        ow_h2_connection_close(connection, OW_DISCONNECTED,
                               "no HTTP/2 PING acknowledgement within 4000 ms");
        return OW_NEVER;
    }
    bool is_usable = accepts_streams(self, connection);
    if (is_usable && connection->has_settings)
        assign_streams(self, connection);
    if (connection->stream_count || (is_usable && connection == self->opening))
        return connection->ping_deadline;
    ow_time idle_until = ow_time_after(connection->used_at, self->options->pool.idle_ms);
    if (is_usable && idle_until > ow_clock_now())
        return OW_MIN(idle_until, connection->ping_deadline);
    ow_h2_connection_close(connection, OW_DISCONNECTED,
                           "the server closed the HTTP/2 connection (GOAWAY)");
    return OW_NEVER;
}

static void on_timer(ow_timer *timer) {
    ow_multiplexer_wake(OW_CONTAINER_OF(timer, ow_multiplexer, timer));
}

static void service_connections(ow_loop_callback *callback) {
    ow_multiplexer *self = OW_CONTAINER_OF(callback, ow_multiplexer, callback);
    ow_time deadline = OW_NEVER;
    if (!self->endpoint->is_enabled)
        fall_back_to_http1(self);
    for (ow_list *link = self->connections.next, *next; link != &self->connections; link = next) {
        next = link->next;
        ow_time connection_deadline = service_connection(self, get_connection_at(link));
        deadline = OW_MIN(deadline, connection_deadline);
    }
    bool needs_connection = !ow_list_is_empty(&self->unassigned);
    if (is_opening(self) && self->opening_deadline <= ow_clock_now())
        abort_opening(self);
    else if (needs_connection && !is_opening(self))
        open_connection(self);
    else if (!needs_connection && ow_list_is_empty(&self->connections))
        ow_lease_cancel(&self->lease);
    ow_timer_start_at(&self->timer,
                      is_opening(self) ? OW_MIN(deadline, self->opening_deadline) : deadline,
                      on_timer);
}

void ow_multiplexer_wake(ow_multiplexer *self) {
    ow_loop_queue_flush(&self->callback, service_connections);
}

ow_multiplexer *ow_multiplexer_new(ow_h2_endpoint *endpoint, const ow_client_options *options,
                                   ow_connection_pool_shard *pool_shard) {
    ow_multiplexer *self = malloc(sizeof *self);
    if (!self)
        return NULL;
    *self = (ow_multiplexer){.endpoint = endpoint, .options = options, .pool_shard = pool_shard};
    ow_list_init(&self->connections);
    ow_list_init(&self->unassigned);
    return self;
}

void ow_multiplexer_free(ow_multiplexer *self) {
    self->opening = NULL;
    while (!ow_list_is_empty(&self->connections))
        ow_h2_connection_close(get_connection_at(self->connections.next), OW_OK, NULL);
    ow_lease_cancel(&self->lease);
    ow_loop_callback_cancel(&self->callback);
    ow_timer_stop(&self->timer);
    free(self);
}
