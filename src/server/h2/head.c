/* The head of an HTTP/2 request, converted to its HTTP/1 form. nghttp2 has checked the characters,
 * the order and the presence of the fields (RFC 9113, section 8). */
#include "server/h2/internal.h"

#include "http/h1.h"

static const char *find_known_method(ow_str name) {
#define NAME(number, constant, text) {#text, sizeof #text - 1},
    static const ow_str methods[] = {HTTP_METHOD_MAP(NAME)};
#undef NAME
    for (size_t i = 0; i < OW_ARRAY_SIZE(methods); i++)
        if (ow_str_equal(name, methods[i]))
            return methods[i].data;
    return NULL;
}

void ow_h2_head_add(h2_head *head, ow_str name, ow_str value, size_t limit) {
    head->size += name.len + value.len + sizeof ": \r\n" - 1;
    if (head->size > limit)
        return;
    if (name.data[0] != ':')
        ow_h2_headers_add(&head->headers, name, value);
    else if (ow_str_equal(name, OW_STR(":authority")))
        ow_h2_headers_add(&head->headers, OW_STR("host"), value);
    else if (ow_str_equal(name, OW_STR(":path")))
        ow_buf_add(&head->target, value);
    else if (ow_str_equal(name, OW_STR(":method")))
        head->method = find_known_method(value);
}

void ow_h2_head_free(h2_head *head) {
    ow_h2_headers_free(&head->headers);
    ow_buf_free(&head->target);
    head->method = NULL;
    head->size = 0;
    head->deadline = OW_NEVER;
}

static ow_receive_result make_rejection(int status, const char *reason) {
    return (ow_receive_result){OW_RECEIVE_REJECT, status, reason};
}

/* A client may send Host as well as :authority, and then the two must agree. */
static bool has_one_host(ow_entries headers) {
    const ow_entry *host = NULL;
    for (const ow_entry *entry = headers.items; entry < headers.items + headers.count; entry++) {
        if (!ow_str_equal(entry->name, OW_STR("host")))
            continue;
        if (host && !ow_str_equal_nocase(host->value, entry->value))
            return false;
        host = entry;
    }
    return host && ow_is_authority(host->value);
}

/* Only CONNECT has no path. nghttp2 does not validate the path of an unknown scheme. */
static bool is_path(ow_str target) {
    for (size_t i = 0; i < target.len; i++)
        if (target.data[i] < '!' || target.data[i] > '~')
            return false;
    return !target.len || target.data[0] == '/' || ow_str_equal(target, OW_STR("*"));
}

static ow_receive_result validate_head(ow_exchange *exchange) {
    const ow_message *message = &exchange->request;
    if (message->headers.count > OW_MAX_HEADERS)
        return make_rejection(431, "there are more than 256 headers");
    if (!has_one_host(message->headers))
        return make_rejection(400, "there must be one valid host");
    if (!is_path(message->target))
        return make_rejection(400, "the request's target is not valid");
    const char *reason = NULL;
    int error_status = ow_exchange_split_target(exchange, &reason);
    return error_status ? make_rejection(error_status, reason)
                        : (ow_receive_result){OW_RECEIVE_READ};
}

ow_receive_result ow_h2_head_finish(h2_head *head, ow_exchange *exchange, size_t limit) {
    ow_message *message = &exchange->request;
    *message = (ow_message){.method = head->method ? head->method : "", .body = OW_STR("")};
    if (head->size > limit)
        return make_rejection(431, "the request headers exceed server.max_head");
    if (!head->method)
        return make_rejection(501, "the method is not known");
    message->target = ow_buf_finish(&head->target, exchange->scope.arena);
    if (!message->target.data ||
        !ow_h2_headers_finish(&head->headers, exchange->scope.arena, &message->headers))
        return make_rejection(503, ow_status_message(OW_NO_MEMORY));
    return validate_head(exchange);
}
