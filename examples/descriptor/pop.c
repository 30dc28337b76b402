/* Wraps hiredis's non-blocking API, to run BLPOP on a connection of its own. */
#include "pop.h"

#include <hiredis/hiredis.h>

static void disconnect(void *redis) {
    redisFree(redis);
}

static ow_status failure(const redisContext *redis) {
    return ow_fail(OW_DISCONNECTED, "BLPOP: %s", redis->errstr);
}

static ow_status exchange(redisContext *redis, redisReply **reply) {
    for (int done = 0; !done;) {
        OW_TRY(ow_await(ow_writable(redis->fd)));
        if (redisBufferWrite(redis, &done) != REDIS_OK)
            return failure(redis);
    }
    while (!*reply) {
        OW_TRY(ow_await(ow_readable(redis->fd)));
        if (redisBufferRead(redis) != REDIS_OK || redisGetReply(redis, (void **)reply) != REDIS_OK)
            return failure(redis);
    }
    return ow_defer(freeReplyObject, *reply);
}

ow_status pop(void *arg) {
    popping *self = arg;
    redisContext *redis = redisConnectNonBlock(self->address, self->port);
    if (!redis)
        return OW_NO_MEMORY;
    OW_TRY(ow_defer(disconnect, redis)); /* also after a timeout, or when the client leaves */
    if (redis->err || redisAppendCommand(redis, "BLPOP %s 0", self->list) != REDIS_OK)
        return failure(redis);
    redisReply *reply = NULL;
    OW_TRY(exchange(redis, &reply));
    if (!reply || reply->type != REDIS_REPLY_ARRAY || reply->elements != 2)
        return ow_fail(OW_ERROR_REPLY, "BLPOP: %s", reply && reply->str ? reply->str : "no item");
    self->item = ow_format("%s", reply->element[1]->str);
    return OW_OK;
}
