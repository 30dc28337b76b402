/* multiplexer.c assigns streams to connections, connection.c keeps one connection, and transport.c
 * carries one attempt on a stream.
 *
 * nghttp2's user data for a stream is its h2_stream, and is cleared when the attempt leaves it. So
 * nothing that nghttp2 does later can reach an attempt that has ended. */
#pragma once

#include "client/h2/h2.h"
#include "http/h2.h"

/* A stream's flow-control window. The first bounds what a streamed response holds unread, and is
 * just under a block's size. A buffered response gets the second once it proves large, and that
 * bounds only its speed. */
enum { H2_INITIAL_WINDOW = 255 * 1024, H2_LARGE_WINDOW = 4 * 1024 * 1024 };

typedef struct h2_connection {
    ow_stream stream;
    ow_h2 h2;
    ow_multiplexer *owner;
    ow_list link;
    ow_list streams; /* oldest first */
    size_t stream_count;
    ow_address address;
    ow_time used_at, last_read_at;
    ow_time ping_deadline; /* or OW_NEVER */

    /* The header block that is arriving. */
    ow_h2_headers headers;
    size_t head_size;
    int status;

    bool has_settings; /* the server's have been received */
    bool has_completed_stream;
} h2_connection;

/* An attempt's `state`. */
typedef struct h2_stream {
    ow_attempt *attempt;
    ow_multiplexer *multiplexer;
    h2_connection *connection; /* NULL until it is submitted */
    ow_list link;              /* in the connection's list, or among the unassigned */
    ow_permit permit;
    ow_time started_at; /* when it got its permit, or 0 */
    size_t body_sent;
    int32_t id;
    uint8_t refusal_count;
    bool was_resent; /* after its connection was lost */
} h2_stream;

struct ow_multiplexer {
    ow_h2_endpoint *endpoint;
    const ow_client_options *options;
    ow_connection_pool_shard *pool_shard;
    ow_list connections;
    ow_list unassigned; /* streams that have a permit and need a connection */
    ow_loop_callback callback;
    ow_timer timer;

    /* One connection is made at a time. It is leased, and then `opening` until it allows a stream.
     */
    ow_lease lease;
    h2_connection *opening;
    ow_time opening_deadline;
};

constexpr int H2_PING_TIMEOUT_MS = 4000;

/* multiplexer.c */

/* Has it service its streams and connections at the end of the loop's iteration. */
void ow_multiplexer_wake(ow_multiplexer *self);
/* No connection could be made for the unassigned streams. */
void ow_multiplexer_fail_unassigned(ow_multiplexer *self, ow_status status, const char *reason);

/* connection.c */

/* Takes the connection of the multiplexer's granted lease, as `opening`. False for lack of memory.
 */
bool ow_h2_connection_open(ow_multiplexer *owner);
/* Not from within an nghttp2 callback. */
void ow_h2_connection_close(h2_connection *self, ow_status status, const char *reason);
/* An attempt on it was cancelled, so check that the server is still there. */
void ow_h2_connection_ping_if_idle(h2_connection *self);

/* transport.c */

void ow_h2_stream_submit(h2_stream *self, h2_connection *connection);
/* Puts a submitted stream back at the front of the unassigned. */
void ow_h2_stream_requeue(h2_stream *self);
void ow_h2_stream_on_connection_lost(h2_stream *self, ow_status status, const char *reason);

/* As nghttp2 reports them. */
void ow_h2_stream_on_headers(h2_stream *self, bool is_last);
void ow_h2_stream_on_data(h2_stream *self, ow_str chunk);
void ow_h2_stream_on_end(h2_stream *self);
void ow_h2_stream_on_reset(h2_stream *self, uint32_t code);

static inline h2_stream *h2_stream_at(ow_list *link) {
    return OW_CONTAINER_OF(link, h2_stream, link);
}
