/* One loop's calls to one server.
 *
 * A call waits in its own scope's memory until the end of a loop iteration in which the connection
 * has capacity, and then takes a slot in the ring. Replies arrive in slot order. Nothing is ever
 * sent twice: when a connection breaks, the calls in the ring fail and waiting calls get a new
 * connection. The lease is held only while there is work, which leaves idle connections to the
 * connection pool, and sends for at most MAX_LEASE_MS, since the pool follows an address change
 * only between leases. */
#include "drivers/redis/internal.h"

#include <stdio.h>

/* Above this, calls stay in `waiting`, where they can be cancelled. */
enum { MAX_UNSENT_BYTES = 1024 * 1024 };
enum { MAX_LEASE_MS = 1000 };

static void advance_pipeline(ow_loop_callback *callback);

static ow_redis_slot *get_oldest_slot(ow_redis_pipeline *self) {
    return self->completed_count == self->sent_count
               ? NULL
               : &self->ring[self->completed_count % OW_REDIS_MAX_IN_FLIGHT];
}

static ow_redis_call *get_first_waiting(ow_redis_pipeline *self) {
    return ow_list_is_empty(&self->waiting)
               ? NULL
               : OW_CONTAINER_OF(self->waiting.next, ow_redis_call, link);
}

void ow_redis_submit(ow_redis_call *call) {
    ow_redis_server *server = call->server;
    if (atomic_fetch_add_explicit(&server->pending_count, 1, memory_order_relaxed) >=
        server->max_pending) {
        atomic_fetch_sub_explicit(&server->pending_count, 1, memory_order_relaxed);
        ow_future_fail(&call->future, OW_BUSY, "too many commands are pending (redis.%s.queue=%zu)",
                       server->component.name, server->max_pending);
        return;
    }
    ow_redis_pipeline *self = &server->pipelines[ow_current.loop->index];
    ow_current.loop->external_operation_count++;
    ow_list_push_back(&self->waiting, &call->link);
    ow_loop_queue_flush(&self->advance_callback, advance_pipeline);
}

void ow_redis_remove_call(ow_redis_call *call) {
    atomic_fetch_sub_explicit(&call->server->pending_count, 1, memory_order_relaxed);
    ow_current.loop->external_operation_count--;
    ow_list_remove(&call->link);
    if (call->slot)
        call->slot->call = NULL;
}

static void fail_call(ow_redis_call *call, ow_status status, const char *reason) {
    ow_redis_record_failure(call, status, ow_str_of(reason));
    call->future.outcome_unknown = call->future.writes && call->slot;
    ow_redis_remove_call(call);
    ow_redis_settle(call);
}

void ow_redis_disconnect(ow_redis_pipeline *self) {
    self->state = OW_REDIS_IDLE;
    self->received_bytes = 0;
    ow_loop_callback_cancel(&self->advance_callback);
    ow_timer_stop(&self->read_timer);
    ow_lease_cancel(&self->lease);
    if (self->reader)
        redisReaderFree(self->reader);
    self->reader = NULL;
}

/* If the connection never became ready, waiting calls fail too, which prevents a reconnect loop. */
OW_COLD static void abort_connection(ow_redis_pipeline *self, ow_status status,
                                     const char *reason) {
    for (ow_redis_slot *slot; (slot = get_oldest_slot(self)); self->completed_count++)
        if (slot->call)
            fail_call(slot->call, status, reason);
    while (self->state != OW_REDIS_READY && get_first_waiting(self))
        fail_call(get_first_waiting(self), status, reason);
    ow_redis_disconnect(self);
    ow_loop_queue_flush(&self->advance_callback, advance_pipeline);
}

OW_COLD static void on_read_timeout(ow_timer *timer) {
    ow_redis_pipeline *self = OW_CONTAINER_OF(timer, ow_redis_pipeline, read_timer);
    char reason[256];
    (void)snprintf(reason, sizeof reason,
                   "timed out waiting for a reply (redis.%s.silence_ms=%lld)",
                   self->server->component.name, (long long)self->server->read_timeout_ms);
    abort_connection(self, OW_TIMEOUT, reason);
}

static void restart_read_timer(ow_redis_pipeline *self) {
    ow_timer_start_after(&self->read_timer, self->server->read_timeout_ms, on_read_timeout);
}

static ow_redis_slot *send_bytes(ow_redis_pipeline *self, ow_str bytes, ow_redis_slot slot) {
    if (!get_oldest_slot(self))
        restart_read_timer(self);
    ow_buf_add(ow_stream_get_output(ow_lease_get_stream(&self->lease)), bytes);
    ow_redis_slot *entry = &self->ring[self->sent_count++ % OW_REDIS_MAX_IN_FLIGHT];
    *entry = slot;
    return entry;
}

static void send_waiting(ow_redis_pipeline *self) {
    const ow_stream *stream = ow_lease_get_stream(&self->lease);
    for (ow_redis_call *call; (call = get_first_waiting(self));) {
        if (self->sent_count - self->completed_count == OW_REDIS_MAX_IN_FLIGHT ||
            ow_stream_get_unsent_size(stream) > MAX_UNSENT_BYTES)
            return; /* the next reply resumes sending */
        ow_list_remove(&call->link);
        call->slot = send_bytes(self, call->bytes, (ow_redis_slot){call, call->reply_count});
    }
}

/* The server has become a replica, so a new connection may reach the new primary. In a script the
 * error has a prefix before Redis 7. */
static bool is_read_only_error(const redisReply *reply) {
    return reply->type == REDIS_REPLY_ERROR && strstr(reply->str, "READONLY ");
}

static void handle_reply(ow_redis_pipeline *self, const redisReply *reply, size_t size) {
    ow_redis_slot *slot = get_oldest_slot(self);
    ow_redis_call *call = slot->call;
    if (is_read_only_error(reply)) {
        ow_lease_invalidate_pool(&self->lease);
        self->lease_expires_at = 0;
    }
    if (call && size > self->server->max_size)
        ow_redis_record_failure(call, OW_REPLY_TOO_LARGE, OW_STR(""));
    else if (call)
        ow_redis_record_reply(call, reply);
    if (--slot->reply_count)
        return;
    self->completed_count++;
    self->state = OW_REDIS_READY;
    if (call) {
        ow_redis_remove_call(call);
        ow_redis_settle(call);
    }
}

/* hiredis cannot skip a reply without buffering it, so the connection is closed and every call in
 * the ring fails. */
OW_COLD static void reject_large_reply(ow_redis_pipeline *self) {
    if (get_oldest_slot(self) && get_oldest_slot(self)->call)
        ow_redis_record_failure(get_oldest_slot(self)->call, OW_REPLY_TOO_LARGE, OW_STR(""));
    char reason[256];
    (void)snprintf(reason, sizeof reason, "another command's reply exceeded redis.%s.max_size=%zu",
                   self->server->component.name, self->server->max_size);
    abort_connection(self, OW_DISCONNECTED, reason);
}

/* Returns whether a complete reply was read and the connection is still usable. */
static bool read_reply(ow_redis_pipeline *self) {
    redisReply *reply = NULL;
    if (redisReaderGetReply(self->reader, (void **)&reply) != REDIS_OK) {
        abort_connection(self, OW_BAD_REPLY, self->reader->errstr);
        return false;
    }
    if (!reply) {
        if (self->received_bytes > self->server->max_size)
            reject_large_reply(self);
        return false;
    }
    size_t size = self->received_bytes - (self->reader->len - self->reader->pos);
    self->received_bytes -= size;
    if (!get_oldest_slot(self))
        abort_connection(self, OW_BAD_REPLY, "unexpected reply with no command in flight");
    else if (self->state == OW_REDIS_HANDSHAKING && reply->type == REDIS_REPLY_ERROR)
        abort_connection(self, OW_CONNECT_FAILED, reply->str);
    else
        handle_reply(self, reply, size);
    freeReplyObject(reply);
    return self->state != OW_REDIS_IDLE;
}

static void on_data(ow_lease *lease, ow_str bytes) {
    ow_redis_pipeline *self = OW_CONTAINER_OF(lease, ow_redis_pipeline, lease);
    if (!self->reader)
        self->reader = redisReaderCreate();
    if (!self->reader || redisReaderFeed(self->reader, bytes.data, bytes.len) != REDIS_OK) {
        abort_connection(self, OW_NO_MEMORY, "");
        return;
    }
    self->received_bytes += bytes.len;
    restart_read_timer(self);
    while (read_reply(self))
        continue;
    ow_loop_queue_flush(&self->advance_callback, advance_pipeline);
}

static void on_ended(ow_lease *lease, ow_status status, const char *reason) {
    abort_connection(OW_CONTAINER_OF(lease, ow_redis_pipeline, lease),
                     status ? status : OW_DISCONNECTED, status ? reason : "");
}

/* No call is sent until the handshake has succeeded: after a failed SELECT, a write would go to the
 * wrong database. */
static void on_granted(ow_lease *lease, ow_stream *) {
    ow_redis_pipeline *self = OW_CONTAINER_OF(lease, ow_redis_pipeline, lease);
    const ow_redis_server *server = self->server;
    bool needs_handshake = server->handshake_reply_count && !ow_lease_is_reused(lease);
    self->lease_expires_at = ow_time_after(ow_clock_now(), MAX_LEASE_MS);
    self->state = needs_handshake ? OW_REDIS_HANDSHAKING : OW_REDIS_READY;
    if (needs_handshake)
        send_bytes(self, server->handshake, (ow_redis_slot){NULL, server->handshake_reply_count});
    else
        ow_loop_queue_flush(&self->advance_callback, advance_pipeline);
}

static void start_lease(ow_redis_pipeline *self) {
    static const ow_lease_events events = {on_granted, on_ended, on_data, on_ended};
    self->state = OW_REDIS_CONNECTING;
    restart_read_timer(self);
    ow_lease_start(&self->lease, &events, self->pool_shard);
}

/* Unsolicited bytes mean that the connection is desynchronized, so it is not reused. */
static void release_lease(ow_redis_pipeline *self) {
    if (!self->received_bytes && !ow_stream_get_unsent_size(ow_lease_get_stream(&self->lease)))
        ow_lease_release(&self->lease, OW_NO_TIMEOUT);
    ow_redis_disconnect(self);
    if (get_first_waiting(self))
        ow_loop_queue_flush(&self->advance_callback, advance_pipeline);
}

static void advance_pipeline(ow_loop_callback *callback) {
    ow_redis_pipeline *self = OW_CONTAINER_OF(callback, ow_redis_pipeline, advance_callback);
    if (self->state == OW_REDIS_IDLE && get_first_waiting(self))
        start_lease(self);
    if (self->state != OW_REDIS_READY)
        return;
    if (ow_clock_now() < self->lease_expires_at)
        send_waiting(self);
    if (!get_oldest_slot(self))
        release_lease(self);
}
