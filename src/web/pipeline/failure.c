/* Failures. The client gets the status, and an id with which to find the cause in the log; it gets
 * a message only where the program, or the framework, wrote one for it. */
#include "web/pipeline/failure.h"

#include "base/buf.h"
#include "base/log/log.h"
#include "web/pipeline/request.h"

/* Indexed by `handled`. */
static const ow_failure no_memory_failures[] = {
    {OW_NO_MEMORY, 503, "", {0}, "out of memory", false},
    {OW_NO_MEMORY, 503, "", {0}, "out of memory", true}};

const ow_failure *ow_request_failure(const ow_request *req) {
    return ow_request_is_on_owner_thread(req) ? req->failure : NULL;
}

static const ow_failure *copy_failure(ow_request *req, ow_failure failure) {
    ow_arena *arena = ow_request_get_arena(req);
    ow_failure *copy = ow_arena_alloc(arena, sizeof *copy);
    failure.message = ow_arena_copy(arena, ow_str_of(failure.message));
    failure.detail = ow_arena_copy(arena, ow_str_of(failure.detail));
    if (!copy || !failure.message || !failure.detail)
        return &no_memory_failures[false];
    *copy = failure;
    return copy;
}

/* With too little memory for the text, the status is still sent. */
static ow_str format_plain_text(ow_request *req, const ow_failure *failure) {
    ow_buf text = {0};
    ow_buf_printf(&text, "%d %s%s%s\n", failure->code,
                  ow_status_get_reason_phrase(failure->code).data, *failure->message ? ": " : "",
                  failure->message);
    for (size_t i = 0; i < failure->fields.count; i++)
        ow_buf_printf(&text, "%s: %s\n", failure->fields.items[i].name.data,
                      failure->fields.items[i].value.data);
    if (failure->code >= 500)
        ow_buf_printf(&text, "Request id: %s\n", ow_request_id(req));
    return ow_buf_finish(&text, ow_request_get_arena(req));
}

/* The status is a client error, but the cause may be the program or another service. */
static bool log_operation_failure(const ow_request *req, const ow_scope *scope) {
    uint32_t suppressed_count = 0;
    if (!ow_log_limiter_acquire((ow_log_limiter *)&req->action->warning_limiter, &suppressed_count))
        return false;
    const ow_log_field fields[] = {
        ow_field("in", scope->name),
        ow_field("status", ow_status_name(scope->cancelled)),
        ow_field("error", scope->error ? scope->error : ow_status_message(scope->cancelled)),
        ow_field("suppressed", suppressed_count),
    };
    ow_log_write(OW_LOG_WARN, scope->request_id, "request failed", fields,
                 OW_ARRAY_SIZE(fields) - !suppressed_count);
    return true;
}

void ow_failure_log(const ow_request *req) {
    const ow_scope *scope = req->exchange.active_scope;
    ow_status status = scope->cancelled;
    bool is_from_operation = !req->rejection && status == req->exchange.scope.operation_status;
    if (is_from_operation && log_operation_failure(req, scope))
        return;
    int code = req->rejection ? req->rejection->code : ow_status_http(status);
    bool client_disconnected = !req->exchange.transport && status == OW_CANCELLED;
    ow_scope_log(scope, code >= 500 && !client_disconnected ? OW_LOG_ERROR : OW_LOG_DEBUG,
                 req->rejection ? "request rejected" : "request failed", status);
}

void ow_failure_record(ow_request *req) {
    req->failure = req->rejection;
    if (req->failure)
        return;
    const ow_scope *scope = req->exchange.active_scope;
    ow_status status = scope->cancelled;
    const char *detail = scope->error ? scope->error : ow_status_message(status);
    req->failure = copy_failure(req, (ow_failure){status, ow_status_http(status), "", {0}, detail});
    req->exchange.response.headers = NULL;
}

void ow_failure_set_response(ow_request *req) {
    ow_request_replace_response(req, req->failure->code, OW_STR("text/plain; charset=utf-8"),
                                format_plain_text(req, req->failure));
}

bool ow_failure_is_unhandled(const ow_request *req) {
    return req->failure && !req->failure->handled;
}

void ow_failure_mark_handled(ow_request *req) {
    if (req->failure == &no_memory_failures[false])
        req->failure = &no_memory_failures[true];
    else if (ow_failure_is_unhandled(req))
        ((ow_failure *)req->failure)->handled = true; /* it is in the arena */
}

void ow_request_add_id_header(ow_request *req) {
    ow_request_add_default_header(req, OW_STR("X-Request-Id"), ow_str_of(ow_request_id(req)));
}

void ow_failure_add_headers(ow_request *req) {
    if (req->exchange.response.status < 400)
        return;
    if (req->exchange.response.status == 503)
        ow_request_add_default_header(req, OW_STR("Retry-After"), OW_STR("1"));
    ow_request_add_id_header(req);
    ow_request_add_default_header(req, OW_STR("X-Content-Type-Options"), OW_STR("nosniff"));
}

ow_status ow_request_fail(ow_request *req, ow_status status, const char *detail) {
    struct ow_current caller = ow_current;
    if (ow_request_is_on_owner_thread(req) && ow_request_check_can_respond(req) == OW_OK)
        ow_current.scope = req->exchange.active_scope;
    ow_fail_current_scope(status, "%s", detail);
    ow_current_restore(&caller);
    return status;
}

ow_status ow_request_report_misuse(ow_request *req, const char *format, ...) {
    ow_buf text = {0};
    va_list values;
    va_start(values, format);
    ow_buf_vprintf(&text, format, values);
    va_end(values);
    ow_request_fail(req, OW_MISUSE, text.failed ? ow_status_message(OW_MISUSE) : text.data);
    ow_buf_free(&text);
    return OW_MISUSE;
}

OW_PRINTF(4, 0) static ow_status reject_request(ow_request *req, int code, ow_entries fields,
                                                const char *format, va_list values) {
    ow_buf text = {0};
    ow_buf_vprintf(&text, format, values);
    const char *message = text.failed ? "" : text.data;
    ow_status status = code < 500 ? OW_BAD_INPUT : OW_FAILED;
    if (ow_request_is_on_owner_thread(req) && ow_request_check_can_respond(req) == OW_OK)
        req->rejection = copy_failure(req, (ow_failure){status, code, message, fields, message});
    ow_request_fail(req, status, message);
    ow_buf_free(&text);
    return status;
}

ow_status ow_request_reject_input(ow_request *req, ow_entries fields, const char *format, ...) {
    va_list values;
    va_start(values, format);
    ow_status status = reject_request(req, 400, fields, format, values);
    va_end(values);
    return status;
}

ow_status ow_reject(ow_request *req, int status, const char *format, ...) {
    OW_TRY(ow_request_check_can_respond(req));
    if (status < 400 || status > 599)
        return ow_request_report_misuse(req, "ow_reject: status %d must be from 400 to 599",
                                        status);
    va_list values;
    va_start(values, format);
    ow_status failure = reject_request(req, status, (ow_entries){0}, format, values);
    va_end(values);
    return failure;
}
