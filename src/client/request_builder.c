/* From the caller's arguments to a request that is safe to send and that points to none of them. */
#include "client/call.h"

#include "client/client.h"
#include "format/form/urlencoded.h"
#include "format/json/json.h"

static const ow_call_options no_options;

/* Each step returns false once it has failed the call. */
OW_COLD static bool fail_call(ow_http_call *call, ow_status status, const char *reason) {
    ow_future_fail(&call->future, status, "%s", reason);
    return false;
}

static bool check_allocation(ow_http_call *call, const void *memory) {
    return memory || fail_call(call, OW_NO_MEMORY, ow_status_message(OW_NO_MEMORY));
}

static ow_str copy_to_arena(ow_http_call *call, ow_str text) {
    return (ow_str){ow_arena_copy(call->future.scope->arena, text), text.len};
}

static int count_bodies(const ow_call_options *options) {
    return !!options->json + !!options->form + !!options->body.data;
}

/* It comes first, so that a write counts as one even if its other arguments are rejected. */
static bool set_method(ow_http_call *call, const ow_call_options *options) {
    ow_client_request *request = &call->request;
    request->future = &call->future;
    if (!options->method) {
        request->method = count_bodies(options) ? "POST" : "GET";
    } else {
        ow_str method = ow_str_of(options->method);
        if (!ow_is_token(method) || ow_str_equal(method, OW_STR("CONNECT")))
            return fail_call(call, OW_BAD_INPUT,
                             ".method must be an HTTP token other than CONNECT");
        if (!check_allocation(call, request->method = copy_to_arena(call, method).data))
            return false;
    }
    call->future.writes = ow_client_request_is_write(request);
    return true;
}

static bool set_form(ow_http_call *call, const char *const *fields) {
    ow_buf text = {0};
    for (; fields[0]; fields += 2) {
        if (!fields[1])
            continue;
        if (text.len)
            ow_buf_add_char(&text, '&');
        ow_percent_encode(&text, ow_str_of(fields[0]));
        ow_buf_add_char(&text, '=');
        ow_percent_encode(&text, ow_str_of(fields[1]));
    }
    call->request.body = ow_buf_finish(&text, call->future.scope->arena);
    return check_allocation(call, call->request.body.data);
}

static bool set_body(ow_http_call *call, const ow_call_options *options) {
    if (count_bodies(options) > 1)
        return fail_call(call, OW_MISUSE, "a call has only one of .json, .form and .body");
    if (options->form)
        return set_form(call, options->form);
    if (!options->json) {
        call->request.body = options->body.data ? copy_to_arena(call, options->body) : OW_STR("");
        return check_allocation(call, call->request.body.data);
    }
    ow_buf text = {0};
    ow_status status = ow_json_append(&text, options->json);
    call->request.body = ow_buf_finish(&text, call->future.scope->arena);
    if (status == OW_MISUSE)
        return fail_call(call, status, "the JSON body nests too deeply");
    return check_allocation(call, status == OW_OK ? call->request.body.data : NULL);
}

static bool add_header(ow_http_call *call, ow_entry *headers, const char *name, const char *value) {
    ow_entry header = {ow_str_of(name), ow_str_of(value)};
    if (!ow_is_token(header.name)) { /* not quoted: it may contain a line break */
        ow_future_fail(&call->future, OW_BAD_INPUT,
                       "a name in .headers contains an invalid character");
        return false;
    }
    if (!ow_is_header_value(header.value)) {
        ow_future_fail(&call->future, OW_BAD_INPUT,
                       "the value of the header %.64s contains a control character", name);
        return false;
    }
    if (ow_is_framing_header(header.name))
        return fail_call(call, OW_MISUSE,
                         "Outwait writes Content-Length, Transfer-Encoding and Connection");
    header = (ow_entry){copy_to_arena(call, header.name), copy_to_arena(call, header.value)};
    headers[call->request.headers.count++] = header;
    return check_allocation(call, header.name.data) && check_allocation(call, header.value.data);
}

static const char *get_content_type(const ow_call_options *options) {
    if (options->content_type)
        return options->content_type;
    if (options->json)
        return "application/json";
    if (options->form)
        return "application/x-www-form-urlencoded";
    return options->body.len ? "application/octet-stream" : NULL;
}

static bool set_headers(ow_http_call *call, const ow_call_options *options) {
    const char *type = get_content_type(options);
    size_t count = 0;
    while (options->headers && options->headers[2 * count])
        count++;
    if (!count && !type)
        return true;
    ow_entry *headers = ow_arena_alloc(call->future.scope->arena, (count + 1) * sizeof *headers);
    if (!check_allocation(call, headers))
        return false;
    call->request.headers.items = headers;
    for (size_t i = 0; i < count; i++) {
        const char *name = options->headers[2 * i], *value = options->headers[2 * i + 1];
        if (value && !add_header(call, headers, name, value))
            return false;
    }
    return !type || ow_headers_find(call->request.headers, "Content-Type") ||
           add_header(call, headers, "Content-Type", type);
}

static void start_call(ow_http_call *call, const ow_call_options *options) {
    ow_client_request *request = &call->request;
    for (size_t i = 0; i < OW_ARRAY_SIZE(request->expected_statuses); i++)
        request->expected_statuses[i] = (uint16_t)options->expect[i];
    request->expects_any_status = options->expect_any;
    request->max_redirects = (uint8_t)OW_MIN(OW_MAX(options->redirects, 0), UINT8_MAX);
    if (!set_body(call, options) || !set_headers(call, options))
        return;
    if (options->cache_ttl_ms)
        ow_http_call_start_cached(call, options);
    else
        ow_http_call_start(call);
}

/* Appends `target` to `text`, and moves the result to the arena. */
static bool expand_target(ow_http_call *call, ow_buf *text, ow_target target, ow_str *result) {
    ow_url_error error = ow_url_expand(text, target);
    if (!error.status && !text->len)
        ow_buf_add_char(text, '/');
    ow_str expanded = ow_buf_finish(text, call->future.scope->arena);
    if (error.status)
        return fail_call(call, error.status, error.reason);
    *result = expanded;
    return check_allocation(call, expanded.data);
}

static bool set_path(ow_http_call *call, ow_target path) {
    if (path.text && *path.text && *path.text != '/' && *path.text != '?')
        return fail_call(call, OW_BAD_INPUT, "the path must start with /");
    ow_buf text = {0};
    ow_buf_add(&text, call->request.upstream->base_path);
    if (!text.len && path.text && *path.text == '?')
        ow_buf_add_char(&text, '/');
    if (!expand_target(call, &text, path, &call->request.target))
        return false;
    ow_str target = call->request.target;
    return !ow_has_dot_segment(ow_str_cut(&target, '?')) ||
           fail_call(call, OW_BAD_INPUT, "the path must not have a . or .. segment");
}

void ow_http_call_send(ow_http_call *call, const ow_upstream *upstream, ow_target path,
                       const ow_call_options *options) {
    if (!upstream || !ow_client_get_current()) {
        ow_fail_current_scope(
            OW_MISUSE, "ow_call needs an upstream from ow_app_upstream, and a running application");
        return;
    }
    call->request.upstream = upstream;
    call->request.options = &upstream->options;
    call->request.origin = &upstream->origin;
    /* A streamed body may outlast the deadline of its head. */
    call->request.sends_deadline = upstream->sends_deadline && !call->request.streams_response;
    if (set_method(call, options) && set_path(call, path))
        start_call(call, options);
}

static ow_http_call *allocate_call(const ow_call_options *options, const char *caller) {
    if (!options || !options->stream)
        return ow_future_new(sizeof(ow_http_call), &ow_http_call_kind, caller);
    ow_streaming_call *self = ow_future_new(sizeof *self, &ow_http_call_kind, caller);
    if (self) {
        self->call.request.streams_response = true;
        self->stream.idle_ms = options->idle_ms ? options->idle_ms : OW_DEFAULT_RESPONSE_IDLE_MS;
    }
    return (ow_http_call *)self;
}

ow_future *ow_call_with(ow_upstream *upstream, ow_target path, const ow_call_options *options) {
    ow_http_call *call = allocate_call(options, "ow_call");
    if (ow_future_is_pending((ow_future *)call))
        ow_http_call_send(call, upstream, path, options ? options : &no_options);
    return (ow_future *)call;
}

ow_url_error ow_client_request_set_url(ow_client_request *request, ow_str url) {
    ow_arena *arena = ow_client_request_get_arena(request);
    ow_origin *origin = ow_arena_alloc(arena, sizeof *origin);
    ow_str target = {0};
    ow_url_error error = origin ? ow_url_split(url, arena, origin, &target) : OW_URL_NO_MEMORY;
    if (error.status)
        return error;
    if (!target.len || target.data[0] != '/') {
        ow_buf text = {0};
        ow_buf_printf(&text, "/%.*s", OW_STR_ARGS(target));
        target = ow_buf_finish(&text, arena);
    }
    request->origin = origin;
    request->target = target;
    return target.data ? OW_URL_OK : OW_URL_NO_MEMORY;
}

static bool set_url(ow_http_call *call, ow_target target) {
    ow_buf text = {0};
    ow_str url = {0};
    if (!expand_target(call, &text, target, &url))
        return false;
    ow_url_error error = ow_client_request_set_url(&call->request, url);
    if (error.status == OW_NO_MEMORY)
        return check_allocation(call, NULL);
    if (error.status)
        ow_future_fail(&call->future, error.status, "the URL %s", error.reason);
    return !error.status;
}

ow_future *ow_fetch_with(ow_target url, const ow_call_options *options) {
    ow_http_call *call = allocate_call(options, "ow_fetch");
    if (!ow_future_is_pending((ow_future *)call))
        return (ow_future *)call;
    if (!ow_client_get_current()) {
        ow_fail_current_scope(OW_MISUSE, "ow_fetch needs a running application");
        return &call->future;
    }
    options = options ? options : &no_options;
    call->request.options = &ow_client_get_current()->fetch_options;
    if (set_method(call, options) && set_url(call, url))
        start_call(call, options);
    return &call->future;
}
