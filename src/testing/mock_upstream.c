/* Mock upstreams. Each has a route tree, and each route has a script of mock responses. */
#include "testing/internal.h"

#include "client/soap/soap.h"
#include "format/json/json.h"
#include "server/h1/response.h"

typedef struct mock_response {
    struct mock_response *next;
    ow_str head, body;
    int64_t delay_ms;
    ow_status failure;
    bool unfinished;
} mock_response;

typedef struct call_record {
    ow_test_call observed;
    struct call_record *previous;
    const mock_response *response;
    ow_attempt *attempt; /* this and the next two are valid until the attempt ends */
    ow_test_attempt state;
    ow_timer timer;
} call_record;

struct ow_test_script {
    ow_test_script *next;
    const ow_route_entry *route;
    mock_response *last_response, *next_unserved;
    call_record *calls;
    size_t call_count;
};

typedef struct mock_upstream {
    struct mock_upstream *next;
    const ow_upstream *upstream; /* NULL if the mock is identified by `origin` */
    ow_str origin;
    ow_route_node routes;
    ow_test_script *scripts;
} mock_upstream;

static thread_local ow_arena mock_arena;
static thread_local mock_upstream *mock_upstreams;

void ow_test_clear_scripts(void) {
    ow_arena_release(&mock_arena);
    mock_arena = (ow_arena){0};
    mock_upstreams = NULL;
}

static mock_upstream *find_mock_upstream(const ow_upstream *upstream, ow_str origin) {
    mock_upstream *entry = mock_upstreams;
    while (entry && !(upstream ? entry->upstream == upstream
                               : !entry->upstream && ow_str_equal_nocase(entry->origin, origin)))
        entry = entry->next;
    return entry;
}

static mock_upstream *get_mock_upstream(const ow_upstream *upstream, ow_str origin) {
    mock_upstream *found = find_mock_upstream(upstream, origin);
    if (found)
        return found;
    origin.data = ow_arena_copy(&mock_arena, origin);
    mock_upstream *added = origin.data ? ow_arena_alloc(&mock_arena, sizeof *added) : NULL;
    if (added) {
        *added = (mock_upstream){.next = mock_upstreams, .upstream = upstream, .origin = origin};
        mock_upstreams = added;
    }
    return added;
}

/* Turns "GET https://host/path" into its origin, and "GET /path", which is returned. */
static const char *split_origin(const char *pattern, ow_str *origin) {
    const char *slashes = strstr(pattern, "://"), *start = slashes;
    if (!slashes)
        return NULL;
    while (start > pattern && start[-1] != ' ')
        start--;
    const char *path = strchrnul(slashes + strlen("://"), '/');
    *origin = (ow_str){start, (size_t)(path - start)};
    return ow_format("%.*s%s", (int)(start - pattern), pattern, *path ? path : "/");
}

/* These three leave `*error` unchanged if they fail for lack of memory. */

static ow_test_script *get_script(const ow_upstream *upstream, const char *pattern,
                                  const char **error) {
    ow_str origin = OW_STR("");
    if (!upstream && !(pattern = split_origin(pattern, &origin))) {
        *error = "with no upstream, the pattern needs an absolute URL";
        return NULL;
    }
    mock_upstream *mock = get_mock_upstream(upstream, origin);
    if (!mock)
        return NULL;
    for (ow_test_script *script = mock->scripts; script; script = script->next)
        if (!strcmp(script->route->pattern, pattern))
            return script;
    const char *conflicting_pattern = NULL;
    ow_test_script *script = ow_arena_alloc(&mock_arena, sizeof *script);
    const ow_route_entry *route =
        script ? ow_router_add(&mock->routes, &mock_arena, pattern, error, &conflicting_pattern)
               : NULL;
    if (conflicting_pattern)
        *error = "another pattern matches the same calls; for a sequence, repeat the same pattern";
    if (!route)
        return NULL;
    *script = (ow_test_script){.next = mock->scripts, .route = route};
    return mock->scripts = script;
}

static ow_str build_body(const ow_test_reply_options *options, const char **error) {
    if (!!options->text + !!options->json + !!options->body.data + !!options->soap > 1) {
        *error = "a mock response takes only one of .text, .json, .body and .soap";
        return (ow_str){0};
    }
    ow_buf body = {0};
    if (options->text || options->body.data)
        ow_buf_add(&body, options->text ? ow_str_of(options->text) : options->body);
    if (options->soap)
        ow_buf_printf(&body, "<s:Envelope xmlns:s=\"%s\"><s:Body>%s</s:Body></s:Envelope>",
                      OW_SOAP_11_NS, options->soap);
    if (options->json && ow_json_append(&body, options->json) != OW_OK)
        body.failed = true;
    return ow_buf_finish(&body, &mock_arena);
}

static ow_str build_head(const ow_test_reply_options *options, ow_str body, const char **error) {
    const char *default_type = options->json ? "application/json" : "";
    if (options->soap)
        default_type = "text/xml; charset=utf-8";
    ow_response response = {
        .status = options->status ? options->status : 200,
        .content_type = ow_str_of(options->content_type ? options->content_type : default_type),
        .body = {body.data, body.len + options->unfinished}}; /* only its length is used */
    if (response.status < 200 || response.status > 599) {
        *error = "the status must be from 200 to 599";
        return (ow_str){0};
    }
    ow_response_header **last = &response.headers;
    for (const char *const *pair = options->headers; pair && pair[0]; pair += 2) {
        if (!pair[1])
            continue;
        if (ow_is_framing_header(ow_str_of(pair[0]))) {
            *error = "Outwait writes Content-Length, Transfer-Encoding and Connection";
            return (ow_str){0};
        }
        if (!(*last = ow_alloc(1, sizeof **last)))
            return (ow_str){0};
        (*last)->entry = (ow_entry){ow_str_of(pair[0]), ow_str_of(pair[1])};
        last = &(*last)->next;
    }
    ow_buf head = {0};
    ow_h1_write_response(&head, &response, OW_CONNECTION_DEFAULT, false);
    return ow_buf_finish(&head, &mock_arena);
}

ow_test_script *ow_test_reply_with(const ow_upstream *upstream, const char *pattern,
                                   const ow_test_reply_options *options) {
    if (!pattern || !ow_current.scope || ow_current.job ||
        (ow_current.loop && !ow_test_is_running())) {
        ow_fail_current_scope(
            OW_MISUSE,
            "ow_test_reply needs a pattern, and must be called in or before ow_test_run");
        return NULL;
    }
    static const ow_test_reply_options default_options;
    options = options ? options : &default_options;
    const char *error = NULL;
    ow_str body = build_body(options, &error);
    ow_str head = body.data ? build_head(options, body, &error) : body;
    mock_response *added = head.data ? ow_arena_alloc(&mock_arena, sizeof *added) : NULL;
    ow_test_script *script = added ? get_script(upstream, pattern, &error) : NULL;
    if (!script) {
        ow_fail_current_scope(error ? OW_MISUSE : OW_NO_MEMORY, "ow_test_reply \"%s\": %s", pattern,
                              error ? error : ow_status_message(OW_NO_MEMORY));
        return NULL;
    }
    *added =
        (mock_response){NULL, head, body, options->delay_ms, options->failure, options->unfinished};
    if (script->next_unserved)
        script->last_response->next = added;
    else
        script->next_unserved = added;
    script->last_response = added;
    return script;
}

static ow_test_script *find_script(const ow_attempt *attempt) {
    const ow_client_request *request = attempt->request;
    const mock_upstream *mock = find_mock_upstream(request->upstream, attempt->origin->text);
    if (!mock)
        return NULL;
    ow_str path = ow_client_request_get_path(request);
    if (request->upstream && ow_str_starts_with_nocase(path, request->upstream->base_path))
        path = ow_str_skip(path, request->upstream->base_path.len);
    ow_route_match match = {.method = request->method, .arena = &mock_arena};
    const ow_route_entry *route =
        ow_router_find(&mock->routes, path.len ? path : OW_STR("/"), &match);
    ow_test_script *script = mock->scripts;
    while (script && script->route != route)
        script = script->next;
    return script;
}

static void on_call_cancelled(ow_test_attempt *state) {
    call_record *self = OW_CONTAINER_OF(state, call_record, state);
    self->observed.cancelled = true;
    ow_timer_stop(&self->timer);
}

static void on_response_timer(ow_timer *timer) {
    call_record *self = OW_CONTAINER_OF(timer, call_record, timer);
    const mock_response *response = self->response;
    ow_attempt *attempt = self->attempt;
    self->state.cancel = NULL;
    if (!response->failure || response->unfinished) {
        ow_buf head = {0};
        ow_buf_add(&head, response->head);
        ow_test_deliver_response(attempt, &head, response->body);
        if (!attempt->transport ||
            attempt->state != &self->state) /* the attempt ended, and may have restarted */
            return;
    }
    if (response->failure)
        ow_attempt_fail(attempt, response->failure, "mock failure (.failure of ow_test_reply)");
    else
        self->state.cancel = on_call_cancelled;
}

static bool is_failure_before_send(ow_status failure) {
    return failure == OW_DNS_FAILED || failure == OW_CONNECT_FAILED || failure == OW_TLS_FAILED ||
           failure == OW_BUSY;
}

void ow_test_serve_mock(ow_attempt *attempt) {
    ow_test_script *script = find_script(attempt);
    if (!script) {
        ow_attempt_fail(attempt, OW_MISUSE,
                        "no mock response matches the request; see ow_test_reply");
        return;
    }
    ow_message sent = {0};
    const char *reason = ow_status_message(OW_NO_MEMORY);
    call_record *self = ow_arena_alloc(&mock_arena, sizeof *self);
    if (!self || ow_test_read_request(attempt, SIZE_MAX, &mock_arena, &sent, &reason)) {
        ow_attempt_fail(attempt, OW_FAILED, reason);
        return;
    }
    const mock_response *next =
        script->next_unserved ? script->next_unserved : script->last_response;
    *self = (call_record){
        .observed = {sent.method, sent.target.data, sent.headers, sent.body, ow_now_ms()},
        .previous = script->calls,
        .response = next,
        .attempt = attempt};
    script->next_unserved = next->next;
    script->calls = self;
    script->call_count++;
    self->state = (ow_test_attempt){on_call_cancelled, ow_clock_now(),
                                    !is_failure_before_send(next->failure)};
    attempt->state = &self->state;
    ow_timer_start_after(&self->timer, next->delay_ms, on_response_timer);
}

size_t ow_test_call_count(const ow_test_script *script) {
    return script ? script->call_count : 0;
}

const ow_test_call *ow_test_call_at(const ow_test_script *script, size_t index) {
    static const ow_test_call empty_call = {.method = "", .target = "", .body = {"", 0}};
    size_t count = ow_test_call_count(script);
    if (index >= count) {
        ow_fail_current_scope(OW_MISUSE,
                              "ow_test_call_at was given index %zu, but the call count is %zu",
                              index, count);
        return &empty_call;
    }
    const call_record *entry = script->calls;
    while (--count > index)
        entry = entry->previous;
    return &entry->observed;
}

const char *ow_test_call_header(const ow_test_call *call, const char *name) {
    return ow_headers_find(call->headers, name);
}
