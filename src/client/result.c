/* The public functions that read a call's response. */
#include "client/call.h"

#include "format/json/json.h"

static const ow_message no_message = {.body = {"", 0}};

static const ow_message *get_message(const ow_future *future, const char *caller) {
    const ow_http_call *call = (const ow_http_call *)future;
    return ow_future_check_readable(future, &ow_http_call_kind, caller) && call->response
               ? &call->response->message
               : &no_message;
}

static const ow_message *get_buffered_message(const ow_future *future, const char *caller) {
    const ow_message *message = get_message(future, caller);
    if (!message->status || !ow_http_call_get_stream((const ow_http_call *)future))
        return message;
    ow_fail_current_scope(OW_MISUSE, "%s was called on a streamed response: use ow_read_reply",
                          caller);
    return &no_message;
}

int ow_result_code(const ow_future *call) {
    return get_message(call, __func__)->status;
}

const char *ow_result_header(const ow_future *call, const char *name) {
    return ow_headers_find(get_message(call, __func__)->headers, name);
}

ow_entries ow_result_headers(const ow_future *call) {
    return get_message(call, __func__)->headers;
}

ow_str ow_result_body(const ow_future *call) {
    return get_buffered_message(call, __func__)->body;
}

OW_COLD static void report_bad_json(ow_future *call, ow_status status, const ow_json_error *error) {
    ow_buf text = {0};
    call->kind->describe(call, &text);
    ow_buf_printf(&text, ": the response is not JSON: %s",
                  status == OW_NO_MEMORY ? ow_status_message(status) : error->reason);
    const char *detail = text.failed ? ow_status_message(OW_BAD_REPLY) : text.data;
    if (call->optional)
        ow_log_warn("optional call failed", ow_field("in", call->scope->name),
                    ow_field("error", detail));
    else
        ow_fail_current_scope(status == OW_NO_MEMORY ? status : OW_BAD_REPLY, "%s", detail);
    ow_buf_free(&text);
}

ow_json *ow_result_json(ow_future *call) {
    const ow_message *message = get_buffered_message(call, __func__);
    if (!ow_status_has_body(message->status) || call->status != OW_OK)
        return NULL;
    ow_client_response *self = ((ow_http_call *)call)->response;
    if (!self->json && !((ow_http_call *)call)->decoder) {
        ow_json_error error = {0};
        ow_status status = ow_json_read(call->scope->arena, message->body, &self->json, &error);
        if (status != OW_OK)
            report_bad_json(call, status, &error);
    }
    return self->json;
}

ow_status ow_http_call_await_head(ow_future *call, const char *caller) {
    OW_TRY(ow_await(call));
    if (!ow_future_check_readable(call, &ow_http_call_kind, caller) ||
        !ow_future_check_loop(call, caller))
        return OW_MISUSE;
    return call->status ? ow_fail(call->status, "%s", ow_result_error(call)) : OW_OK;
}

ow_status ow_read_reply(ow_future *call, ow_str *chunk) {
    *chunk = OW_STR("");
    OW_TRY(ow_http_call_await_head(call, __func__));
    ow_response_stream *stream = ow_http_call_get_stream((ow_http_call *)call);
    if (stream)
        return ow_response_stream_read(stream, chunk);
    ow_client_response *response = ((ow_http_call *)call)->response;
    if (!response->was_read)
        *chunk = response->message.body;
    response->was_read = true;
    return OW_OK;
}

void ow_close_reply(ow_future *call) {
    ow_cancel(call);
    if (ow_future_check_readable(call, &ow_http_call_kind, __func__))
        ow_cancel((ow_future *)ow_http_call_get_stream((ow_http_call *)call));
}
