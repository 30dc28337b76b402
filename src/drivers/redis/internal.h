/* Internals of the Redis client. server.c and url.c read the settings, command.c creates futures,
 * pipeline.c sends them, and reply.c converts hiredis's replies to their results. */
#pragma once

#include "async/future.h"
#include "net/pool/pool.h"
#include "runtime/component.h"

#include <outwait/redis.h>

#include <hiredis/hiredis.h>
#include <stdatomic.h>

enum {
    OW_REDIS_MAX_IN_FLIGHT = 1024, /* calls sent on one connection and awaiting a reply */
    OW_REDIS_MAX_NAME = 31,
};

typedef struct ow_redis_url {
    const char *host;
    uint16_t port;
    ow_str user, password; /* empty if absent */
    int64_t database;
} ow_redis_url;

struct ow_redis_server {
    ow_component component;
    ow_str handshake; /* the commands that prepare a new connection */
    size_t handshake_reply_count;
    size_t max_pending, max_size;
    int64_t read_timeout_ms;
    ow_connection_pool *pool;
    struct ow_redis_pipeline *pipelines; /* by loop */
    atomic_size_t pending_count;         /* calls, on all loops */
};

/* A command, or a group of them. */
typedef struct ow_redis_call {
    ow_future future;
    ow_redis_server *server;
    ow_list link;               /* in the pipeline's `waiting` */
    struct ow_redis_slot *slot; /* set once the call is sent */
    ow_str bytes;
    size_t reply_count; /* expected for `bytes`; the last reply is the result */
    ow_json *result;
    ow_status failure; /* the first among its replies */
    const char *reason;
    char name[OW_REDIS_MAX_NAME + 1];
} ow_redis_call;

/* A position in the reply order. It outlives a cancelled call, whose replies it discards. */
typedef struct ow_redis_slot {
    ow_redis_call *call; /* or NULL */
    size_t reply_count;  /* still to come */
} ow_redis_slot;

typedef enum ow_redis_state {
    OW_REDIS_IDLE, /* it has no lease */
    OW_REDIS_CONNECTING,
    OW_REDIS_HANDSHAKING,
    OW_REDIS_READY,
} ow_redis_state;

typedef struct ow_redis_pipeline {
    ow_redis_server *server;
    ow_connection_pool_shard *pool_shard;
    ow_lease lease;
    ow_redis_state state;
    ow_time lease_expires_at; /* nothing more is sent on `lease` after this time */
    ow_list waiting;
    ow_loop_callback advance_callback;
    ow_timer read_timer;
    redisReader *reader;
    size_t received_bytes;              /* since the end of the last complete reply */
    size_t completed_count, sent_count; /* counts of slots, which index the ring */
    ow_redis_slot ring[OW_REDIS_MAX_IN_FLIGHT];
} ow_redis_pipeline;

/* Parses `text` into `url`. Returns NULL, or a static error message. */
const char *ow_redis_read_url(const char *text, ow_arena *arena, ow_redis_url *url);

/* Appends `command` in Redis's protocol. Fails `out` for lack of memory. */
void ow_redis_format_command(ow_buf *out, ow_redis_command command);

typedef enum ow_redis_command_class {
    OW_REDIS_READ,
    OW_REDIS_WRITE,
    OW_REDIS_CONNECTION_STATEFUL
} ow_redis_command_class;

/* `command` must have a valid name, and no NULL argument. */
ow_redis_command_class ow_redis_classify_command(ow_redis_command command);

/* Queues a pending call on this loop, or fails it if too many are pending. */
void ow_redis_submit(ow_redis_call *call);

/* Takes a submitted call out of its pipeline. The caller settles it. */
void ow_redis_remove_call(ow_redis_call *call);

/* Closes the connection of a pipeline that has no calls. */
void ow_redis_disconnect(ow_redis_pipeline *self);

/* Records one of the call's replies, or a failure, of which the first counts. */
void ow_redis_record_reply(ow_redis_call *call, const redisReply *reply);
void ow_redis_record_failure(ow_redis_call *call, ow_status status, ow_str reason);

/* Settles a call that has left its pipeline, with the recorded result or failure. */
void ow_redis_settle(ow_redis_call *call);
