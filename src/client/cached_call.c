/* Calls with `.cache_ttl_ms`. The cache answers the call's first dispatch, from a load that sends a
 * copy of the request through the upstream's interceptors. The call then applies its own `.expect`,
 * and follows a redirect without the cache.
 *
 * The key is the entire request. The interceptors add only what is the same for all calls to one
 * upstream. */
#include "client/call.h"

#include "cache/cache.h"
#include "client/client.h"
#include "client/interceptor.h"
#include "format/json/json.h"

typedef struct {
    ow_cache_reader reader;
    ow_http_call *call;
} response_reader;

static bool has_directive(ow_entries headers, const char *name, const char *directive) {
    for (size_t i = 0; i < headers.count; i++) {
        if (!ow_str_equal_nocase(headers.items[i].name, ow_str_of(name)))
            continue;
        for (ow_str list = headers.items[i].value, element;
             ow_header_take_element(&list, &element);)
            if (ow_str_equal_nocase(ow_str_trim(ow_str_cut(&element, '=')), ow_str_of(directive)))
                return true;
    }
    return false;
}

/* RFC 9111, sections 4.1 and 5.2. A `no-cache` message needs validation for each use. */
static bool forbids_sharing(ow_entries headers) {
    return has_directive(headers, "Cache-Control", "no-store") ||
           has_directive(headers, "Cache-Control", "no-cache") ||
           has_directive(headers, "Cache-Control", "private") ||
           has_directive(headers, "Vary", "*") || ow_headers_find(headers, "Set-Cookie");
}

static bool is_upstream_error(int status) {
    return status >= 500 || status == 429;
}

static ow_cache_sharing get_sharing(const ow_message *response) {
    bool is_error = is_upstream_error(response->status);
    if (forbids_sharing(response->headers))
        return is_error ? OW_CACHE_PRIVATE_ERROR : OW_CACHE_PRIVATE;
    if (is_error)
        return OW_CACHE_ERROR;
    return response->status < 300 ? OW_CACHE_STORED : OW_CACHE_SHARED;
}

/* Only the body, which is last, can contain a NUL. An upstream error in `.expect` is part of the
 * key, since the load then neither retries that status nor reports it to the circuit breaker. */
static void write_key(ow_buf *key, const ow_client_request *request) {
    ow_buf_add(key, request->upstream ? ow_str_of(request->upstream->name) : request->origin->text);
    ow_buf_add_char(key, '\0');
    for (size_t i = 0; i < OW_ARRAY_SIZE(request->expected_statuses); i++)
        if (is_upstream_error(request->expected_statuses[i]))
            ow_buf_printf(key, "%d,", request->expected_statuses[i]);
    ow_buf_add(key, ow_str_of(request->method));
    ow_buf_add_char(key, ' ');
    ow_buf_add(key, request->target);
    for (size_t i = 0; i < request->headers.count; i++) {
        ow_buf_add_char(key, '\n');
        ow_buf_add(key, request->headers.items[i].name);
        ow_buf_add_char(key, ':');
        ow_buf_add(key, request->headers.items[i].value);
    }
    ow_buf_add_char(key, '\0');
    ow_buf_add(key, request->body);
}

static bool copy_text(ow_arena *arena, ow_str *text) {
    text->data = ow_arena_copy(arena, *text);
    return text->data != NULL;
}

static bool copy_origin(ow_arena *arena, ow_client_request *request) {
    ow_str url = request->origin->text, target;
    ow_origin *origin = ow_arena_alloc(arena, sizeof *origin);
    request->origin = origin;
    return origin && copy_text(arena, &url) && !ow_url_split(url, arena, origin, &target).status;
}

static void *copy_request(ow_arena *arena, const void *context) {
    const ow_client_request *original = context;
    size_t header_count = original->headers.count;
    ow_http_call *call =
        ow_arena_alloc_aligned(arena, sizeof *call + header_count * sizeof(ow_entry));
    if (!call)
        return NULL;
    ow_client_request *request = &call->request;
    ow_entry *headers = (ow_entry *)(call + 1);
    *request = *original;
    request->future = &call->future;
    request->method = strcmp(original->method, "GET") == 0 ? "GET" : "HEAD";
    request->headers.items = headers;
    for (size_t i = 0; i < header_count; i++) {
        headers[i] = original->headers.items[i];
        if (!copy_text(arena, &headers[i].name) || !copy_text(arena, &headers[i].value))
            return NULL;
    }
    bool is_copied = copy_text(arena, &request->target) && copy_text(arena, &request->body) &&
                     (request->upstream || copy_origin(arena, request));
    return is_copied ? call : NULL;
}

static void on_load_response(ow_dispatch *dispatch, ow_client_response *response) {
    ow_http_call *call = OW_CONTAINER_OF(dispatch, ow_http_call, dispatch);
    call->response = response;
    ow_future_settle(&call->future, OW_OK);
}

/* `reason` gets no label here, since each waiting call adds its own. */
static void on_load_failure(ow_dispatch *dispatch, ow_status status, const char *reason) {
    ow_future *future = &OW_CONTAINER_OF(dispatch, ow_http_call, dispatch)->future;
    future->error = ow_arena_copy(future->scope->arena, ow_str_of(reason));
    ow_future_settle(future, status);
}

static ow_status load_response(const char *, void *argument, ow_cache_result *result) {
    static const ow_dispatch_events events = {on_load_response, on_load_failure};
    ow_http_call *call = argument;
    ow_future_start(&call->future, &ow_http_call_kind, ow_current.scope);
    call->future.in_arena = true;
    ow_http_call_dispatch(call, &events);
    OW_TRY(ow_await(&call->future));

    ow_client_response *response = call->response;
    result->value = call;
    result->sharing = get_sharing(&response->message);
    /* The entry cannot change later. If the body is not JSON, ow_result_json reports that. */
    if (result->sharing == OW_CACHE_STORED)
        (void)ow_json_read(ow_current.scope->arena, response->message.body, &response->json,
                           &(ow_json_error){0});
    return OW_OK;
}

/* The call gets a response struct of its own, since reading a response changes `was_read`. */
static void deliver_response(ow_http_call *call, const ow_http_call *loaded) {
    ow_client_response *response = ow_arena_alloc(call->future.scope->arena, sizeof *response);
    if (!response) {
        ow_future_settle(&call->future, OW_NO_MEMORY);
        return;
    }
    *response = (ow_client_response){
        .message = loaded->response->message, .json = loaded->response->json, .has_head = true};
    call->dispatch.attempt.origin = loaded->dispatch.attempt.origin;
    call->dispatch.attempt.endpoint_index = loaded->dispatch.attempt.endpoint_index;
    ow_http_call_receive(call, response);
}

static void on_result(ow_cache_reader *reader, const ow_cache_result *result) {
    ow_http_call *call = OW_CONTAINER_OF(reader, response_reader, reader)->call;
    call->dispatch = (ow_dispatch){0};
    if (!result)
        ow_http_call_start(call);
    else if (result->status != OW_OK)
        ow_future_fail(&call->future, result->status, "%s", result->error);
    else
        deliver_response(call, result->value);
}

static ow_client_response *cancel_read(ow_dispatch *dispatch, ow_status reason) {
    ow_cache_cancel_read(dispatch->attempt.state, reason);
    return NULL;
}

void ow_http_call_start_cached(ow_http_call *call, const ow_call_options *options) {
    static const ow_cache_source source = {copy_request, load_response};
    const ow_client_request *request = &call->request;
    if (request->streams_response ||
        (strcmp(request->method, "GET") != 0 && strcmp(request->method, "HEAD") != 0)) {
        ow_future_fail(&call->future, OW_MISUSE,
                       ".cache_ttl_ms needs a GET or HEAD without .stream");
        return;
    }
    if (forbids_sharing(request->headers)) {
        ow_http_call_start(call);
        return;
    }
    char key_storage[256];
    ow_buf key = OW_BUF_FROM_ARRAY(key_storage);
    write_key(&key, request);
    response_reader *self = ow_arena_alloc(call->future.scope->arena, sizeof *self);
    if (self && !key.failed) {
        *self = (response_reader){{ow_client_get_current()->cache, call->future.scope, on_result},
                                  call};
        call->dispatch.cancel = cancel_read;
        call->dispatch.attempt.state = &self->reader;
        ow_cache_options ages = {options->cache_ttl_ms, options->stale_while_revalidate_ms,
                                 options->stale_if_error_ms};
        if (options->cache_refresh)
            ow_cache_remove_key(self->reader.cache, ow_buf_as_str(&key));
        ow_cache_read(&self->reader, ow_buf_as_str(&key), &ages, &source, request);
    } else {
        ow_future_settle(&call->future, OW_NO_MEMORY);
    }
    ow_buf_free(&key);
}
