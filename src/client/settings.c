/* The settings of upstreams and of one-off URLs. */
#include "client/client.h"
#include "client/interceptor.h"
#include "client/upstream/retry.h"
#include "http/message.h"
#include "net/dns/options.h"
#include "net/tls/certificate_reloader.h"

constexpr size_t MIB = 1024 * 1024;

enum { MAX_BACKOFF_MS = 60000 };

static void *check_allocation(ow_client *client, const void *memory) {
    return ow_components_check_allocation(client->component.app, memory);
}

static const char *get_section(const ow_upstream *upstream) {
    return upstream ? upstream->section : "fetch";
}

/* `upstream` is NULL for one-off URLs. */
static const char *get_setting_name(ow_client *client, const ow_upstream *upstream,
                                    const char *key) {
    return ow_components_join_names(client->component.app, get_section(upstream), key);
}

static ow_tls_client_context *read_trust(ow_client *client, const ow_upstream *upstream) {
    const char *name = get_setting_name(client, upstream, "ca_file"), *reason = NULL;
    const char *file =
        ow_config_get_string(client->config, name, "",
                             "PEM file of the CA certificates to trust, in place of the system's");
    ow_tls_client_context *context =
        *file ? ow_tls_client_context_new(file, &reason) : client->system_trust;
    if (reason && !context)
        ow_config_add_error(client->config, name, "cannot read certificates from \"%s\": %s", file,
                            reason);
    return context;
}

static ow_credential *read_identity(ow_client *client, const ow_upstream *upstream) {
    const char *name = get_setting_name(client, upstream, "cert_file");
    const char *file = ow_config_get_string(client->config, name, "",
                                            "PEM file of the certificate chain to present to it");
    const char *key_file =
        ow_config_get_string(client->config, get_setting_name(client, upstream, "key_file"), "",
                             "Its key, unless that is in the same file");
    if (*file)
        return ow_certificate_reloader_add(client->component.app, name, file,
                                           *key_file ? key_file : file);
    if (*key_file)
        ow_config_add_error(client->config, name, "is needed for the key \"%s\"", key_file);
    return NULL;
}

static void read_options(ow_client *client, const ow_upstream *upstream,
                         ow_client_options *options) {
    ow_config *config = client->config;
    ow_connection_pool_options *pool = &options->pool;
    pool->limit = (size_t)ow_config_get_int(config, get_setting_name(client, upstream, "limit"),
                                            1024, 1, INT32_MAX, "Calls in flight, and connections");
    pool->max_queued =
        (size_t)ow_config_get_int(config, get_setting_name(client, upstream, "queue"), 10000, 0,
                                  INT32_MAX, "Calls that may wait for a connection or a stream");
    pool->wait_ms = ow_config_get_ms(config, get_setting_name(client, upstream, "wait_ms"), 5000,
                                     "How long a call may wait in that queue");
    pool->idle_ms = ow_config_get_ms(config, get_setting_name(client, upstream, "idle_ms"), 30000,
                                     "How long an unused connection is kept");
    options->max_response_size =
        ow_config_get_size(config, get_setting_name(client, upstream, "max_reply"), 64 * MIB, 1,
                           "Largest response body, after decompression");
    pool->tls_context = read_trust(client, upstream);
    pool->section = get_section(upstream);
    pool->dns = client->dns;
    options->transport = client->transport;
}

static ow_url_error read_url(ow_client *client, const char *url, ow_origin *origin, ow_str *path) {
    ow_buf text = {0};
    ow_url_error error = ow_url_expand(&text, (ow_target){.text = url});
    ow_str expanded = ow_buf_finish(&text, client->arena);
    if (error.status || !expanded.data)
        return error.status ? ow_url_make_error("must not hold a control character")
                            : OW_URL_NO_MEMORY;
    error = ow_url_split(expanded, client->arena, origin, path);
    if (error.status)
        return error;
    if (strpbrk(url, "?#") || ow_has_dot_segment(*path))
        return ow_url_make_error("must not have a query, a fragment, or . or .. in its path");
    while (path->len && path->data[path->len - 1] == '/')
        path->len--;
    return OW_URL_OK;
}

static ow_url_error add_endpoint(ow_client *client, ow_upstream *upstream, ow_str url) {
    ow_origin origin = {0};
    ow_str path = {0};
    const char *text = ow_arena_copy(client->arena, url);
    ow_url_error error = text ? read_url(client, text, &origin, &path) : OW_URL_NO_MEMORY;
    if (error.status)
        return error;
    if (!upstream->endpoint_count) {
        upstream->origin = origin;
        upstream->base_path = path;
    }
    if (origin.secure != upstream->origin.secure || !ow_str_equal(path, upstream->base_path))
        return ow_url_make_error("must have the same scheme and path in each URL");
    ow_endpoint *endpoint = &upstream->endpoints[upstream->endpoint_count++];
    endpoint->origin = origin;
    return OW_URL_OK;
}

static ow_url_error read_urls(ow_client *client, ow_upstream *upstream, ow_str list) {
    size_t count = 0;
    for (ow_str rest = list, url; ow_header_take_element(&rest, &url);)
        count++;
    if (!count || count > OW_MAX_ENDPOINTS)
        return count ? ow_url_make_error("must not list more than 64 URLs")
                     : ow_url_make_error("must start with http:// or https://");
    upstream->endpoints = ow_arena_alloc_aligned(client->arena, count * sizeof(ow_endpoint));
    if (!upstream->endpoints)
        return OW_URL_NO_MEMORY;
    ow_url_error error = OW_URL_OK;
    for (ow_str url; !error.status && ow_header_take_element(&list, &url);)
        error = add_endpoint(client, upstream, url);
    return error;
}

static void read_addresses(ow_client *client, ow_upstream *upstream) {
    const char *name = get_setting_name(client, upstream, "url");
    const char *fallback = client->transport ? "http://upstream.invalid" : NULL;
    const char *urls = ow_config_get_string(
        client->config, name, fallback,
        "Where it is: http(s)://host[:port][/path], or several with commas between");
    ow_url_error error = read_urls(client, upstream, ow_str_of(urls));
    if (error.status == OW_NO_MEMORY)
        (void)check_allocation(client, NULL);
    else if (error.status) /* a password or key in it stays out of the log */
        ow_config_add_error(client->config, name, "\"%s\" %s", strpbrk(urls, "@?#") ? "..." : urls,
                            error.reason);
}

static void append_interceptor(ow_client *client, ow_upstream *upstream,
                               ow_interceptor *interceptor) {
    ow_interceptor **link = &upstream->interceptors;
    while (*link)
        link = &(*link)->next;
    *link = check_allocation(client, interceptor);
}

static void read_headers(ow_client *client, ow_upstream *upstream) {
    const char *name = get_setting_name(client, upstream, "authorization");
    ow_str authorization = ow_str_of(ow_config_get_string(
        client->config, name, "", "Sent as the Authorization header of each call"));
    if (!ow_is_header_value(authorization))
        ow_config_add_error(client->config, name, "must not hold a control character");
    if (authorization.len)
        append_interceptor(client, upstream,
                           ow_authorization_interceptor_new(client->arena, authorization));
    upstream->sends_deadline =
        ow_config_get_bool(client->config, get_setting_name(client, upstream, "send_deadline"),
                           true, "Tell it how long each call has left, in Outwait-Timeout");
}

static void read_retries(ow_client *client, ow_upstream *upstream) {
    ow_config *config = client->config;
    ow_retry_policy policy = {};
    policy.max_retries =
        (unsigned)ow_config_get_int(config, get_setting_name(client, upstream, "retries"), 2, 0, 10,
                                    "Maximum retries of one call");
    policy.budget_percent =
        (unsigned)ow_config_get_int(config, get_setting_name(client, upstream, "retry_percent"), 10,
                                    1, 1000, "Retries that every hundred calls earn");
    const char *name = get_setting_name(client, upstream, "retry_ms");
    policy.backoff_ms =
        ow_config_get_ms(config, name, 50, "Longest backoff before a first retry; it then doubles");
    if (policy.backoff_ms < 0 || policy.backoff_ms > MAX_BACKOFF_MS)
        ow_config_add_error(config, name, "must be from 0 to 60s; retries = 0 turns them off");
    if (!(upstream->retry_policy =
              check_allocation(client, ow_arena_alloc(client->arena, sizeof policy))))
        return;
    *upstream->retry_policy = policy;
    ow_retry_policy_init(upstream->retry_policy);
}

static void read_tail_policy(ow_client *client, ow_upstream *upstream) {
    const char *name = get_setting_name(client, upstream, "attempt_timeout_ms");
    int64_t timeout_ms = ow_config_get_ms(client->config, name, OW_NO_TIMEOUT,
                                          "Timeout of each attempt, after which it may be retried");
    if (!timeout_ms)
        ow_config_add_error(client->config, name, "must be greater than 0, or off");
    upstream->attempt_timeout_ms = timeout_ms == OW_NO_TIMEOUT ? 0 : timeout_ms;
    if (ow_config_get_bool(client->config, get_setting_name(client, upstream, "hedge"), false,
                           "Send a safe call again when it is much slower than recent ones"))
        append_interceptor(
            client, upstream,
            ow_hedge_interceptor_new(client->arena, client->component.app->loop_count));
}

/* Returns whether it may use HTTP/2. */
static bool read_protocol(ow_client *client, ow_upstream *upstream) {
    static const char *const names[] = {"auto", "http1", "http2", NULL};
    ow_client_options *options = &upstream->options;
    options->protocol = (ow_protocol)ow_config_get_choice(
        client->config, get_setting_name(client, upstream, "protocol"), OW_PROTOCOL_AUTO, names,
        "auto is HTTP/2 where TLS agrees on it; http2 insists, and needs no TLS");
    options->pool.tls_options.h2 = options->protocol != OW_PROTOCOL_HTTP1;
    return upstream->origin.secure ? options->pool.tls_options.h2
                                   : options->protocol == OW_PROTOCOL_HTTP2;
}

static void *allocate_per_loop(ow_client *client, size_t size) {
    return check_allocation(
        client, ow_arena_alloc_aligned(client->arena, client->component.app->loop_count * size));
}

static void configure_upstream(ow_client *client, ow_upstream *upstream, size_t loops) {
    if (!upstream->section)
        upstream->section =
            ow_components_join_names(client->component.app, "upstream", upstream->name);
    read_addresses(client, upstream);
    read_headers(client, upstream);
    read_options(client, upstream, &upstream->options);
    upstream->options.pool.tls_options.identity = read_identity(client, upstream);
    bool allows_http2 = read_protocol(client, upstream);
    read_retries(client, upstream);
    read_tail_policy(client, upstream);
    int64_t threshold = ow_config_get_int(
        client->config, get_setting_name(client, upstream, "breaker_failures"), 200, 0, INT32_MAX,
        "Consecutive failures that open the circuit breaker; 0 for none");
    upstream->options.pool.has_alternatives = upstream->endpoint_count > 1;
    const ow_connection_pool_options *pool = &upstream->options.pool;
    upstream->loop_count = loops;
    upstream->counters = allocate_per_loop(client, sizeof(ow_upstream_counters));
    for (size_t i = 0; i < upstream->endpoint_count; i++) {
        ow_endpoint *endpoint = &upstream->endpoints[i];
        ow_breaker_init(&endpoint->breaker, (unsigned)threshold);
        endpoint->pool =
            check_allocation(client, ow_origin_pool_new(&endpoint->origin, &upstream->options));
        endpoint->h2.is_enabled = allows_http2;
        if (allows_http2)
            endpoint->h2.limiter = check_allocation(
                client,
                ow_concurrency_limiter_new((ow_concurrency_limits){pool->limit, pool->max_queued,
                                                                   pool->wait_ms, pool->section},
                                           loops));
        endpoint->shards = allocate_per_loop(client, sizeof(ow_endpoint_shard));
    }
}

static void configure_fetch(ow_client *client) {
    ow_address_filter *filter = &client->fetch_filter;
    filter->setting = "fetch.allowed_addresses";
    filter->allowed = ow_ip_range_list_read(
        client->config, filter->setting,
        "Non-public addresses and ranges that one-off URLs may reach, between commas",
        client->arena);
    client->fetch_dns = *client->dns;
    client->fetch_dns.filter = filter;
    read_options(client, NULL, &client->fetch_options);
    client->fetch_options.pool.dns = &client->fetch_dns;
}

void ow_client_configure(ow_client *client) {
    const char *reason = NULL;
    client->system_trust = check_allocation(client, ow_tls_client_context_new("", &reason));
    client->dns = ow_dns_get_options(client->component.app);
    configure_fetch(client);
    for (ow_upstream *upstream = client->upstreams; upstream; upstream = upstream->next)
        configure_upstream(client, upstream, client->component.app->loop_count);
}
