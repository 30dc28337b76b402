/* Setting the response. */
#include "web/pipeline/request.h"

#include "format/json/json.h"

enum { MIN_ZERO_COPY_SIZE = 16 * 1024 };

static const ow_send_options default_options;

ow_status ow_request_check_can_respond(const ow_request *req) {
    if (!ow_request_is_on_owner_thread(req) || !ow_current.scope)
        return ow_fail_current_scope(OW_MISUSE,
                                     "cannot modify a request outside its event loop thread");
    const ow_scope *active = req->exchange.active_scope, *scope = ow_current.scope;
    OW_TRY(scope->cancelled);
    if (ow_scope_is_within(scope, active))
        return active->cancelled;
    return req->exchange.scope.cancelled ? req->exchange.scope.cancelled : OW_TOO_LATE;
}

bool ow_request_add_header(ow_request *req, ow_str name, ow_str value) {
    ow_response_header *header = ow_arena_alloc(ow_request_get_arena(req), sizeof *header);
    if (!header || !name.data || !value.data)
        return false;
    *header = (ow_response_header){req->exchange.response.headers, {name, value}};
    req->exchange.response.headers = header;
    return true;
}

bool ow_request_add_default_header(ow_request *req, ow_str name, ow_str value) {
    const ow_response_header *header = req->exchange.response.headers;
    while (header && !ow_str_equal_nocase(header->entry.name, name))
        header = header->next;
    return header || ow_request_add_header(req, name, value);
}

/* As ow_request_check_can_respond, and the response must not have been sent. */
static ow_status check_unsent(ow_request *req) {
    OW_TRY(ow_request_check_can_respond(req));
    if (req->pipeline.step >= OW_STEP_AFTER_RESULT)
        return ow_request_fail(req, OW_MISUSE, "the response has already been sent");
    return OW_OK;
}

int ow_response_code(const ow_request *req) {
    return ow_request_is_on_owner_thread(req) ? req->exchange.response.status : 0;
}

/* A large body that was received or rendered is sent without a copy. */
static ow_str copy_to_request(ow_request *req, ow_str text) {
    if (text.len >= MIN_ZERO_COPY_SIZE && ow_arena_is_adopted(ow_request_get_arena(req), text.data))
        return text;
    return (ow_str){ow_arena_copy(ow_request_get_arena(req), text), text.len};
}

static ow_status fail_no_memory(ow_request *req) {
    return ow_request_fail(req, OW_NO_MEMORY, "no memory for the response");
}

ow_status ow_add_header(ow_request *req, const char *name, const char *value) {
    OW_TRY(check_unsent(req));
    ow_str key = ow_str_or_empty(name);
    if (!value || !ow_is_token(key) || !ow_is_header_value(ow_str_of(value)))
        return ow_request_fail(
            req, OW_BAD_INPUT,
            "ow_add_header: the name or value is missing, or not valid in a header");
    if (ow_is_framing_header(key) || ow_str_equal_nocase(key, OW_STR("Date")) ||
        ow_str_equal_nocase(key, OW_STR("Content-Type")))
        return ow_request_report_misuse(req, "ow_add_header: header %s is set by Outwait", name);
    return ow_request_add_header(req, copy_to_request(req, key),
                                 copy_to_request(req, ow_str_of(value)))
               ? OW_OK
               : fail_no_memory(req);
}

void ow_request_replace_response(ow_request *req, int status, ow_str type, ow_str body) {
    ow_response *response = &req->exchange.response;
    ow_response_header **link = &response->headers;
    req->pipeline.is_streaming = false;
    req->exchange.scope.has_error_response = status >= 400;
    while (*link && (*link)->entry.name.data != ow_redirect_header.data)
        link = &(*link)->next;
    if (*link)
        *link = (*link)->next;
    *response = (ow_response){
        .status = status, .content_type = type, .body = body, .headers = response->headers};
}

ow_status ow_request_set_response(ow_request *req, ow_str body, ow_str type,
                                  const ow_send_options *options) {
    OW_TRY(check_unsent(req));
    options = options ? options : &default_options;
    int status = options->status ? options->status : 200;
    if (req->has_response)
        return ow_request_fail(req, OW_MISUSE, "the response was set twice");
    if (status < 200 || status > 599)
        return ow_request_report_misuse(req, "response status %d must be from 200 to 599", status);
    if (body.len && (!ow_status_has_body(status) || status == 205))
        return ow_request_report_misuse(req, "a %d response cannot have a body", status);
    if (options->content_type) {
        type = ow_str_of(options->content_type);
        if (!ow_is_header_value(type))
            return ow_request_fail(req, OW_BAD_INPUT, ".content_type is not a valid header value");
        type = copy_to_request(req, type);
    }
    if (!body.data || !type.data)
        return fail_no_memory(req);

    ow_request_replace_response(req, status, type, body);
    req->has_response = true;
    return OW_OK;
}

ow_status ow_send_text_with(ow_request *req, const char *text, const ow_send_options *options) {
    OW_TRY(ow_request_check_can_respond(req));
    return ow_request_set_response(req, copy_to_request(req, ow_str_or_empty(text)),
                                   OW_STR("text/plain; charset=utf-8"), options);
}

ow_status ow_send_bytes_with(ow_request *req, ow_str bytes, const ow_send_options *options) {
    OW_TRY(ow_request_check_can_respond(req));
    return ow_request_set_response(req, copy_to_request(req, bytes),
                                   OW_STR("application/octet-stream"), options);
}

ow_status ow_send_json_with(ow_request *req, const ow_json *json, const ow_send_options *options) {
    OW_TRY(ow_request_check_can_respond(req));
    ow_buf text = {0};
    ow_status status = ow_json_append(&text, json);
    text.failed |= status != OW_OK;
    ow_str body = ow_buf_finish(&text, ow_request_get_arena(req));
    if (status == OW_MISUSE)
        return ow_request_report_misuse(
            req, "ow_send_json: the value is cyclic or deeper than %d levels", OW_JSON_MAX_DEPTH);
    return ow_request_set_response(req, body, OW_STR("application/json"), options);
}

ow_status ow_send_status(ow_request *req, int status) {
    OW_TRY(ow_request_check_can_respond(req));
    return ow_request_set_response(req, OW_STR(""), OW_STR(""),
                                   &(ow_send_options){.status = status ? status : -1});
}
