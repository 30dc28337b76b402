/* What the diagnostics listener serves. Nothing here changes anything, or runs user code. */
#include "format/media_type.h"
#include "observe/diagnostics/diagnostics.h"

#include <outwait/files.h>

extern const ow_embedded ow_dashboard;

#define TYPE_PLAIN_TEXT OW_STR("text/plain; charset=utf-8")
#define JSON OW_STR("application/json")

static const ow_entry fixed_headers[] = {
#define HEADER(name, value) {{name, sizeof(name) - 1}, {value, sizeof(value) - 1}}
    HEADER("Allow", "GET, HEAD"),
    HEADER("Cache-Control", "no-store"),
    HEADER("X-Content-Type-Options", "nosniff"),
    HEADER("Cross-Origin-Resource-Policy", "same-origin"),
    HEADER("Content-Security-Policy", "default-src 'self'; frame-ancestors 'none'"),
#undef HEADER
};

typedef struct {
    ow_exchange exchange;
    ow_diagnostics *diagnostics;
    ow_list pending_link;
    ow_response_header headers[OW_ARRAY_SIZE(fixed_headers)];
} diagnostics_request;

/* `body` is static or in the arena, and has NULL `data` if memory ran out. */
static void send_response(diagnostics_request *self, int status, ow_str type, ow_str body) {
    ow_response *response = &self->exchange.response;
    *response = (ow_response){.status = status, .content_type = type, .body = body};
    if (!body.data)
        *response = (ow_response){.status = 503};
    for (size_t i = 0; i < OW_ARRAY_SIZE(fixed_headers); i++) {
        self->headers[i] = (ow_response_header){response->headers, fixed_headers[i]};
        response->headers = &self->headers[i];
    }
    ow_exchange_respond(&self->exchange);
    ow_scope_close(&self->exchange.scope);
}

static void send_buffer(diagnostics_request *self, ow_str type, ow_buf *body) {
    send_response(self, 200, type, ow_buf_finish(body, self->exchange.scope.arena));
}

/* Prevents DNS rebinding: another site can resolve its own name to this machine, and then read
 * these pages. It cannot do that with an IP address, localhost or a name in `allowed_hosts`. */
static bool is_allowed_host(const ow_diagnostics *diagnostics, const char *header) {
    if (!header) /* HTTP/1.0, which no browser uses */
        return true;
    ow_str rest = ow_str_of(header + (header[0] == '['));
    ow_str host = ow_str_cut(&rest, header[0] == '[' ? ']' : ':');
    if (ow_ip_parse(host, &(ow_ip){0}) || ow_str_equal_nocase(host, OW_STR("localhost")))
        return true;
    for (ow_str list = diagnostics->allowed_hosts, name; ow_header_take_element(&list, &name);)
        if (ow_str_equal_nocase(host, name))
            return true;
    return false;
}

static void on_inflight_result(ow_inflight_query *inflight_query, ow_buf *json) {
    ow_diagnostics *diagnostics = OW_CONTAINER_OF(inflight_query, ow_diagnostics, inflight_query);
    for (ow_list *link; (link = ow_list_pop_front(&diagnostics->pending_requests));) {
        diagnostics_request *self = OW_CONTAINER_OF(link, diagnostics_request, pending_link);
        ow_buf copy = {.failed = json->failed};
        ow_buf_add(&copy, ow_buf_as_str(json));
        send_buffer(self, JSON, &copy);
    }
    ow_buf_free(json);
}

static void serve_file(diagnostics_request *self, ow_str path) {
    const ow_embedded_file *file =
        ow_embedded_find(&ow_dashboard, path.len > 1 ? path.data + 1 : "index.html");
    if (file)
        send_response(self, 200, ow_media_type_from_filename(file->name), file->content);
    else
        send_response(self, 404, TYPE_PLAIN_TEXT,
                      OW_STR("404 Not Found: try /, /metrics, /requests or /recent\n"));
}

static int64_t parse_after_parameter(ow_str query) {
    int64_t after = 0;
    bool has_parameter = ow_str_equal(ow_str_cut(&query, '='), OW_STR("after"));
    return has_parameter && ow_str_to_int(query, &after) ? after : 0;
}

static void serve_path(diagnostics_request *self, ow_str path) {
    ow_diagnostics *diagnostics = self->diagnostics;
    ow_buf body = {0};
    if (ow_str_equal(path, OW_STR("/metrics"))) {
        ow_metrics_write(&diagnostics->metrics, &body);
        send_buffer(self, OW_STR("text/plain; version=0.0.4; charset=utf-8"), &body);
    } else if (ow_str_equal(path, OW_STR("/history"))) {
        ow_history_write(&diagnostics->metrics, parse_after_parameter(self->exchange.query), &body);
        send_buffer(self, JSON, &body);
    } else if (ow_str_equal(path, OW_STR("/recent"))) {
        ow_request_samples_write(&diagnostics->request_samples, &body);
        send_buffer(self, JSON, &body);
    } else if (ow_str_equal(path, OW_STR("/requests"))) {
        ow_list_push_back(&diagnostics->pending_requests, &self->pending_link);
        ow_inflight_query_start(&diagnostics->inflight_query, on_inflight_result);
    } else {
        serve_file(self, path);
    }
}

static void start_request(ow_loop_callback *callback) {
    diagnostics_request *self = OW_CONTAINER_OF(callback, diagnostics_request, exchange.callback);
    const ow_message *request = &self->exchange.request;
    if (!self->exchange.transport) /* disconnected, or shutting down */
        ow_scope_close(&self->exchange.scope);
    else if (!is_allowed_host(self->diagnostics, ow_headers_find(request->headers, "Host")))
        send_response(self, 403, TYPE_PLAIN_TEXT,
                      OW_STR("403 Forbidden: use an address, or set diagnostics.allowed_hosts\n"));
    else if (strcmp(request->method, "GET") != 0 && strcmp(request->method, "HEAD") != 0)
        send_response(self, 405, TYPE_PLAIN_TEXT, OW_STR("405 Method Not Allowed\n"));
    else
        serve_path(self, request->target);
}

static void on_released(ow_scope *scope) {
    ow_peer_unref(((ow_exchange *)scope)->peer);
    ow_scope_free(scope);
}

static ow_exchange *open_request(const ow_service *service) {
    static const ow_scope_kind kind = {.on_released = on_released};
    diagnostics_request *self = ow_scope_new(sizeof *self, &kind, &ow_current.loop->root_scope);
    if (!self)
        return NULL;
    self->diagnostics = OW_CONTAINER_OF(service, ow_diagnostics, service);
    self->exchange.active_scope = &self->exchange.scope;
    return &self->exchange;
}

static ow_body_policy route_request(const ow_service *, ow_exchange *exchange) {
    exchange->deadline = OW_NEVER;
    return (ow_body_policy){0};
}

static const ow_route_cost *get_no_cost(const ow_exchange *) {
    return NULL;
}

const ow_service ow_diagnostics_service = {
    .open = open_request, .route = route_request, .start = start_request, .get_cost = get_no_cost};
