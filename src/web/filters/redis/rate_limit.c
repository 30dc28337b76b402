/* The built-in filter for rate limits: a counter in Redis for each client, which expires with its
 * window. One script counts and decides, so all instances agree and need no common clock. */
#include "async/scope.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <outwait/peer.h>
#include <outwait/redis.h>
#include <outwait/response.h>
#include <stdatomic.h>
#include <string.h>

enum { DEFAULT_WINDOW_MS = 60000, DEFAULT_TIMEOUT_MS = 250, WARNING_INTERVAL_MS = 10000 };

/* Returns the milliseconds until the client may retry, or 0. */
static const char script[] = "local count = redis.call('INCR', KEYS[1]) "
                             "if count == 1 then redis.call('PEXPIRE', KEYS[1], ARGV[2]) end "
                             "if count <= tonumber(ARGV[1]) then return 0 end "
                             "return math.max(redis.call('PTTL', KEYS[1]), 1)";

typedef struct {
    ow_filter filter;
    ow_redis_server *server;
    ow_rate_limit_options options;
    _Atomic int64_t next_warning_ms;
} rate_limit;

/* An IPv6 client can choose any address of its /64. */
static const char *get_client_network(ow_request *req) {
    const char *text = ow_client_address(req);
    struct in6_addr address;
    if (!text || inet_pton(AF_INET6, text, &address) != 1 || IN6_IS_ADDR_V4MAPPED(&address))
        return text;
    char network[INET6_ADDRSTRLEN];
    memset(address.s6_addr + 8, 0, 8);
    return ow_format("%s/64", inet_ntop(AF_INET6, &address, network, sizeof network));
}

static ow_status reject_with_retry_after(ow_request *req, int code, int64_t wait_ms,
                                         const char *reason) {
    int64_t seconds = (wait_ms + 999) / 1000;
    OW_TRY(ow_add_header(req, "Retry-After", ow_format("%" PRId64, seconds)));
    return ow_reject(req, code, "%s; try again in %" PRId64 " s", reason, seconds);
}

static ow_status handle_redis_failure(rate_limit *self, ow_request *req, ow_future *count) {
    int64_t now = ow_now_ms(), next_warning_ms = self->next_warning_ms;
    if (now >= next_warning_ms &&
        atomic_compare_exchange_strong(&self->next_warning_ms, &next_warning_ms,
                                       now + WARNING_INTERVAL_MS))
        ow_log_warn("cannot check a rate limit", ow_field("limit", self->options.name),
                    ow_field("error", ow_result_error(count)));
    return self->options.fail_closed
               ? reject_with_retry_after(req, 503, 1000, "the rate limit cannot be checked")
               : OW_OK;
}

static ow_status authorize_request(ow_request *req, void *state) {
    rate_limit *self = state;
    const ow_rate_limit_options *options = &self->options;
    const char *client = options->key ? options->key(req) : NULL;
    const char *kind = client ? "key" : "address";
    if (!client && !(client = get_client_network(req)))
        return OW_NO_MEMORY;
    const char *key = ow_format("rate:%s:%s:%s", options->name, kind, client);
    ow_future *count =
        ow_redis(self->server, "EVAL", script, 1, key, options->requests, options->window_ms);
    OW_TRY(ow_await_settled(ow_timeout(count, options->timeout_ms)));
    int64_t wait_ms = 0;
    if (!ow_json_to_int(ow_result_redis(count), &wait_ms))
        return handle_redis_failure(self, req, count);
    return wait_ms ? reject_with_retry_after(req, 429, wait_ms, "too many requests") : OW_OK;
}

const ow_filter *ow_rate_limit_with(ow_redis_server *server, const ow_rate_limit_options *options) {
    if (!server || !options || !options->name || options->requests <= 0 || options->window_ms < 0) {
        ow_fail_current_scope(OW_MISUSE,
                              "ow_rate_limit needs a server, a .name, and .requests and any "
                              ".window_ms above 0");
        return NULL;
    }
    rate_limit *self = ow_alloc(1, sizeof *self);
    if (!self)
        return NULL;
    *self = (rate_limit){{.authorize = authorize_request, .state = self}, server, *options};
    self->options.name = ow_format("%s", options->name);
    self->options.window_ms = options->window_ms ? options->window_ms : DEFAULT_WINDOW_MS;
    self->options.timeout_ms = options->timeout_ms ? options->timeout_ms : DEFAULT_TIMEOUT_MS;
    return &self->filter;
}
