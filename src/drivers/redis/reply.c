/* From hiredis's replies to a call's result, in the call's own memory. */
#include "drivers/redis/internal.h"
#include "format/json/tree.h"

enum { MAX_DEPTH = 7 }; /* the maximum that every version of hiredis parses */

void ow_redis_record_failure(ow_redis_call *call, ow_status status, ow_str reason) {
    if (call->failure)
        return;
    call->failure = status;
    call->reason = reason.len ? ow_arena_copy(call->future.scope->arena, reason) : NULL;
}

/* The reply to an unknown command goes on to quote its arguments, which may be secret. */
static void record_error(ow_redis_call *call, const redisReply *reply) {
    const char *arguments_start = strstr(reply->str, ", with args beginning");
    size_t len = arguments_start ? (size_t)(arguments_start - reply->str) : reply->len;
    ow_redis_record_failure(call, OW_ERROR_REPLY, (ow_str){reply->str, len});
}

static ow_json *check_allocation(ow_redis_call *call, ow_json *value) {
    if (!value)
        ow_redis_record_failure(call, OW_NO_MEMORY, OW_STR(""));
    return value;
}

static ow_json *create_number(ow_arena *arena, int64_t number) {
    ow_buf digits = {0};
    ow_buf_add_int(&digits, number);
    ow_json *value =
        digits.failed ? NULL : ow_json_new_text(arena, OW_JSON_NUMBER, ow_buf_as_str(&digits));
    ow_buf_free(&digits);
    return value;
}

/* NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it */
static ow_json *convert_reply(ow_redis_call *call, const redisReply *reply, int depth) {
    ow_arena *arena = call->future.scope->arena;
    if (reply->type == REDIS_REPLY_STRING || reply->type == REDIS_REPLY_STATUS)
        return check_allocation(
            call, ow_json_new_text(arena, OW_JSON_STRING, (ow_str){reply->str, reply->len}));
    if (reply->type == REDIS_REPLY_INTEGER)
        return check_allocation(call, create_number(arena, reply->integer));
    if (reply->type == REDIS_REPLY_ARRAY && depth < MAX_DEPTH) {
        ow_json_container *array = ow_json_new_container(arena, OW_JSON_ARRAY, reply->elements);
        for (size_t i = 0; array && i < reply->elements; i++)
            array->slots[array->head.size++] = convert_reply(call, reply->element[i], depth + 1);
        return check_allocation(call, (ow_json *)array);
    }
    if (reply->type == REDIS_REPLY_ERROR)
        record_error(call, reply);
    else if (reply->type != REDIS_REPLY_NIL)
        ow_redis_record_failure(
            call, OW_BAD_REPLY,
            OW_STR("the reply is nested more than 7 arrays deep, or is not RESP2"));
    return NULL;
}

void ow_redis_record_reply(ow_redis_call *call, const redisReply *reply) {
    if (call->slot->reply_count == 1)
        call->result = convert_reply(call, reply, 0);
    else if (reply->type == REDIS_REPLY_ERROR) {
        /* If MULTI itself failed, the commands after it may run. */
        if (call->slot->reply_count == call->reply_count)
            call->future.outcome_unknown = call->future.writes;
        record_error(call, reply);
    }
}

void ow_redis_settle(ow_redis_call *call) {
    if (call->failure && call->failure != OW_ERROR_REPLY)
        call->result = NULL;
    if (call->failure)
        ow_future_fail(&call->future, call->failure, "%s",
                       call->reason ? call->reason : ow_status_message(call->failure));
    else
        ow_future_settle(&call->future, OW_OK);
}
