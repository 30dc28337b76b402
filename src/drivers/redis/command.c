/* Commands as futures. A group is checked and completely formatted before any of it is queued, so a
 * connection is never left inside a MULTI. */
#include "async/trace.h"
#include "drivers/redis/internal.h"

enum { ARGUMENT_OVERHEAD = 32 }; /* upper bound on an argument's framing and a number's digits */

static void stop_call(ow_future *future, ow_status) {
    ow_redis_call *call = (ow_redis_call *)future;
    future->outcome_unknown = future->writes && call->slot;
    ow_redis_remove_call(call);
}

/* Even a key may be a secret, such as a session's. */
static void describe_call(const ow_future *future, ow_buf *label) {
    const ow_redis_call *call = (const ow_redis_call *)future;
    ow_buf_printf(label, "redis %s %s", call->server ? call->server->component.name : "NULL",
                  *call->name ? call->name : "command");
}

static void get_span_attributes(const ow_future *future, ow_span_attributes *out) {
    const ow_redis_call *call = (const ow_redis_call *)future;
    out->operation = ow_str_of(call->name);
    out->target = ow_str_of(call->server ? call->server->component.name : "redis");
    ow_span_attributes_add(out, "db.system.name", "redis");
    ow_span_attributes_add(out, "db.operation.name", out->operation);
    ow_span_attributes_add(out, "peer.service", out->target);
}

static const ow_future_kind call_kind = {stop_call, describe_call,
                                         .get_span_attributes = get_span_attributes};

static bool set_name(ow_redis_call *call, const char *name) {
    size_t len = 0;
    while (name && (ow_is_alnum(name[len]) || ow_is_one_of(name[len], "._-")))
        len++;
    bool valid = len && len <= OW_REDIS_MAX_NAME && !name[len];
    memcpy(call->name, valid ? name : "", valid ? len + 1 : 1);
    return valid;
}

static bool reject_call(ow_redis_call *call, ow_status status, const char *reason) {
    ow_future_fail(&call->future, status, "%s", reason);
    return false;
}

OW_COLD static bool reject_large_command(ow_redis_call *call) {
    ow_future_fail(&call->future, OW_BAD_INPUT, "the command exceeds redis.%s.max_size=%zu",
                   call->server->component.name, call->server->max_size);
    return false;
}

static bool append_command(ow_redis_call *call, ow_redis_command command, ow_buf *out) {
    bool had_write = call->future.writes;
    call->future.writes = true; /* until it is known to be a read */
    if (!set_name(call, command.name))
        return reject_call(call, OW_MISUSE,
                           "the command name must be one word: pass each argument separately");
    if (command.count && !command.arguments)
        return reject_call(call, OW_MISUSE, "the array of arguments is NULL");
    size_t size = out->len;
    for (size_t i = 0; i < command.count; i++) {
        const ow_value *value = &command.arguments[i];
        if (value->type == OW_VALUE_TEXT && !value->as.text.data)
            return reject_call(call, OW_BAD_INPUT, "an argument is NULL");
        size += ARGUMENT_OVERHEAD + (value->type == OW_VALUE_TEXT ? value->as.text.len : 0);
    }
    if (size > call->server->max_size)
        return reject_large_command(call);
    ow_redis_command_class command_class = ow_redis_classify_command(command);
    if (command_class == OW_REDIS_CONNECTION_STATEFUL)
        return reject_call(
            call, OW_MISUSE,
            "the command would block or change the state of a shared connection; for a "
            "transaction use ow_redis_multi");
    call->future.writes = had_write || command_class == OW_REDIS_WRITE;
    call->reply_count++;
    ow_redis_format_command(out, command);
    return true;
}

/* NULL unless the future, which is left in `*future`, is pending. */
static ow_redis_call *create_call(ow_redis_server *server, const char *caller, ow_future **future) {
    ow_redis_call *call = ow_future_new(sizeof *call, &call_kind, caller);
    *future = (ow_future *)call;
    if (call)
        call->server = server;
    if (ow_future_is_pending(*future) && !server)
        reject_call(call, OW_MISUSE, "the server is NULL: get it from ow_app_redis");
    return ow_future_is_pending(*future) ? call : NULL;
}

static void submit_call(ow_redis_call *call, ow_buf *out) {
    call->bytes = ow_buf_finish(out, call->future.scope->arena);
    if (call->bytes.data)
        ow_redis_submit(call);
    else
        ow_future_settle(&call->future, OW_NO_MEMORY);
}

ow_future *ow_redis_with(ow_redis_server *server, ow_redis_command command) {
    ow_future *future = NULL;
    ow_redis_call *call = create_call(server, "ow_redis", &future);
    ow_buf out = {0};
    if (call && append_command(call, command, &out))
        submit_call(call, &out);
    return future;
}

ow_future *ow_redis_multi_of(ow_redis_server *server, const ow_redis_command *commands,
                             size_t count) {
    ow_future *future = NULL;
    ow_redis_call *call = create_call(server, "ow_redis_multi", &future);
    if (!call)
        return future;
    ow_buf out = {0};
    ow_redis_format_command(&out, ow_redis_command("MULTI"));
    for (size_t i = 0; i < count; i++) {
        if (!append_command(call, commands ? commands[i] : (ow_redis_command){0}, &out)) {
            ow_buf_free(&out);
            return future;
        }
    }
    ow_redis_format_command(&out, ow_redis_command("EXEC"));
    call->reply_count += 2;
    set_name(call, "MULTI");
    submit_call(call, &out);
    return future;
}

ow_json *ow_result_redis(const ow_future *command) {
    bool readable = ow_future_check_readable(command, &call_kind, __func__);
    return readable ? ((const ow_redis_call *)command)->result : NULL;
}
