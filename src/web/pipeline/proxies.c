/* The client of a request: the connection's peer, or the address that a trusted proxy reports.
 *
 * A proxy forwards the headers that it does not set exactly as its client wrote them, so only those
 * in server.proxy_headers are read. Everything is computed on demand, at no cost to other
 * requests. */
#include "web/pipeline/proxies.h"

#include "http/forwarded.h"
#include "web/pipeline/request.h"
#include "web/routing/service.h"

#include <outwait/peer.h>

typedef enum {
    X_FORWARDED_FOR,
    X_FORWARDED_PROTO,
    X_FORWARDED_HOST,
    FORWARDED,
    HEADER_COUNT
} proxy_header;

static const char *const header_names[] = {"X-Forwarded-For", "X-Forwarded-Proto",
                                           "X-Forwarded-Host", "Forwarded"};

static void read_headers(ow_proxies *proxies, ow_config *config) {
    static const char setting[] = "server.proxy_headers";
    ow_str list =
        ow_str_of(ow_config_get_string(config, setting, "X-Forwarded-For, X-Forwarded-Proto",
                                       "Comma-separated headers that the trusted proxies set"));
    for (ow_str element; ow_header_take_element(&list, &element);) {
        unsigned i = 0;
        while (i < HEADER_COUNT && !ow_str_equal_nocase(element, ow_str_of(header_names[i])))
            i++;
        proxies->header_mask |= 1U << i;
    }
    if (proxies->header_mask > 1U << FORWARDED)
        ow_config_add_error(config, setting,
                            "must be Forwarded alone, or any of X-Forwarded-For, X-Forwarded-Proto "
                            "and X-Forwarded-Host");
}

void ow_proxies_configure(ow_proxies *proxies, ow_config *config, ow_arena *arena) {
    proxies->ranges = ow_ip_range_list_read(
        config, "server.trusted_proxies",
        "Comma-separated addresses and CIDR ranges of trusted proxies", arena);
    read_headers(proxies, config);
}

static const ow_proxies *get_proxies(const ow_request *req) {
    return &req->action->options.web_service->proxies;
}

static bool is_trusted(const ow_request *req, const ow_ip *ip) {
    return ow_ip_range_list_contains(get_proxies(req)->ranges, ip);
}

static bool get_peer_ip(const ow_request *req, ow_ip *ip) {
    const ow_peer *peer = req->exchange.peer;
    return peer ? ow_ip_from_address(&peer->address, ip) : ow_ip_parse(OW_STR("127.0.0.1"), ip);
}

static bool is_set_by_proxies(const ow_request *req, proxy_header header) {
    return get_proxies(req)->header_mask & 1U << header;
}

static ow_forwarded_iterator get_hops(const ow_request *req, proxy_header header) {
    return (ow_forwarded_iterator){.headers = req->exchange.request.headers,
                                   .name = ow_str_of(header_names[header])};
}

typedef struct {
    ow_ip ip;
    bool known;
    ow_str element; /* the outermost trusted proxy's entry for the client; or empty */
} client_info;

/* Walks the hops from right to left, for as long as the address is a trusted proxy's. */
static client_info find_client(const ow_request *req) {
    client_info found = {.element = OW_STR("")};
    found.known = get_peer_ip(req, &found.ip);
    proxy_header header = is_set_by_proxies(req, FORWARDED) ? FORWARDED : X_FORWARDED_FOR;
    if (!is_set_by_proxies(req, header))
        return found;
    ow_forwarded_iterator hops = get_hops(req, header);
    for (ow_str hop;
         found.known && is_trusted(req, &found.ip) && ow_forwarded_take_last(&hops, &hop);) {
        ow_str node = header == FORWARDED ? ow_forwarded_get_parameter(hop, OW_STR("for")) : hop;
        found.known = ow_forwarded_parse_node(node, &found.ip);
        found.element = hop;
    }
    return found;
}

/* The value that trusted proxies set in `header`, or in Forwarded's `parameter`; or empty.
 * X-Forwarded-* headers do not identify a value's hop, so only the last value is certain not to be
 * the client's. */
static ow_str get_forwarded_value(const ow_request *req, proxy_header header, ow_str parameter) {
    ow_ip ip;
    if (!get_proxies(req)->ranges.count || !get_peer_ip(req, &ip) || !is_trusted(req, &ip))
        return OW_STR("");
    if (is_set_by_proxies(req, FORWARDED))
        return ow_forwarded_get_parameter(find_client(req).element, parameter);
    ow_forwarded_iterator hops = get_hops(req, header);
    ow_str last;
    return is_set_by_proxies(req, header) && ow_forwarded_take_last(&hops, &last) ? last
                                                                                  : OW_STR("");
}

static const char *copy_to_request(ow_request *req, ow_str text) {
    const char *copy = ow_arena_copy(ow_request_get_arena(req), text);
    if (!copy)
        ow_request_fail(req, OW_NO_MEMORY, "no memory to read the request");
    return copy ? copy : "";
}

const char *ow_client_address(ow_request *req) {
    client_info found = find_client(req);
    char text[INET6_ADDRSTRLEN];
    return found.known ? copy_to_request(req, ow_str_of(ow_ip_write(&found.ip, text))) : "unknown";
}

bool ow_is_secure(const ow_request *req) {
    ow_str scheme = get_forwarded_value(req, X_FORWARDED_PROTO, OW_STR("proto"));
    if (!scheme.len)
        return req->exchange.peer && req->exchange.peer->secure;
    return ow_str_equal_nocase(scheme, OW_STR("https")) ||
           ow_str_equal_nocase(scheme, OW_STR("wss"));
}

const char *ow_host(ow_request *req) {
    ow_str forwarded = get_forwarded_value(req, X_FORWARDED_HOST, OW_STR("host"));
    if (forwarded.len && ow_is_authority(forwarded))
        return copy_to_request(req, forwarded);
    const char *host = ow_header(req, "Host");
    return host ? host : "";
}

const ow_certificate *ow_client_certificate(const ow_request *req) {
    return req->exchange.peer ? req->exchange.peer->certificate : NULL;
}
