/* The operations on an exchange that all transports share. */
#include "server/exchange.h"

#include "async/blocking.h"

/* RFC 9112, section 3.2.2: the authority in an absolute target overrides the Host header. */
static bool apply_absolute_target(ow_exchange *exchange, ow_str *target) {
    bool secure = ow_str_starts_with_nocase(*target, OW_STR("https://"));
    if (!secure && !ow_str_starts_with_nocase(*target, OW_STR("http://")))
        return false;
    *target = ow_str_skip(*target, secure ? sizeof "https://" - 1 : sizeof "http://" - 1);
    ow_str authority = {target->data, strcspn(target->data, "/?")};
    if (!authority.len || !ow_is_authority(authority))
        return false;
    *target = ow_str_skip(*target, authority.len);

    /* Move the authority back over the scheme's last slash, to free a byte for its NUL. */
    char *host = memmove((char *)authority.data - 1, authority.data, authority.len);
    host[authority.len] = '\0';
    ow_entry *headers = (ow_entry *)exchange->request.headers.items;
    for (size_t i = 0; i < exchange->request.headers.count; i++)
        if (ow_str_equal_nocase(headers[i].name, OW_STR("Host")))
            headers[i].value = (ow_str){host, authority.len};
    return true;
}

int ow_exchange_split_target(ow_exchange *exchange, const char **reason) {
    ow_str target = exchange->request.target;
    const char *method = exchange->request.method;
    *reason = "this server is not a proxy";
    if (method[0] == 'C' && !strcmp(method, "CONNECT"))
        return 501;
    if (target.data[0] != '/') {
        *reason = "the request's target is not valid";
        bool is_asterisk_form = ow_str_equal(target, OW_STR("*")) && !strcmp(method, "OPTIONS");
        if (!is_asterisk_form && !apply_absolute_target(exchange, &target))
            return 400;
    }
    *reason = "the request's target has a fragment, or a . or .. segment";
    if (memchr(target.data, '#', target.len))
        return 400;
    ow_str path = ow_str_cut(&target, '?');
    if (ow_has_dot_segment(path))
        return 400;
    ((char *)path.data)[path.len] = '\0';
    exchange->request.target = path.len ? path : OW_STR("/");
    exchange->query = target;
    return 0;
}

void ow_exchange_respond(ow_exchange *exchange) {
    ow_response_header *reversed = NULL;
    for (ow_response_header *header = exchange->response.headers, *next; header; header = next) {
        next = header->next;
        header->next = reversed;
        reversed = header;
    }
    exchange->response.headers = reversed;
    ow_server_transport *transport = exchange->transport;
    exchange->transport = NULL;
    if (transport)
        transport->respond(transport, exchange);
    else if (exchange->response.source)
        ow_body_source_abort(exchange->response.source, OW_CANCELLED);
}

bool ow_exchange_try_cancel(ow_exchange *exchange) {
    return ow_method_is_safe(exchange->request.method) ||
           ow_thread_pool_dequeue_action(exchange->active_scope);
}

void ow_exchange_on_disconnect(ow_exchange *exchange) {
    exchange->transport = NULL;
    if (!exchange->active_scope->cancelled && ow_exchange_try_cancel(exchange)) {
        ow_scope_set_error(exchange->active_scope, "the client disconnected");
        ow_scope_cancel(exchange->active_scope, OW_CANCELLED);
    }
}
