/* Opening a pooled connection: wait for the host's addresses, then try each in turn, and then the
 * next host's. */
#include "net/pool/internal.h"

#include "net/tls/session.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <unistd.h>

enum {
    STALE_LOOKUP_TIMEOUT_MS = 1000, /* then expired addresses are used */
    ATTEMPT_TIMEOUT_MS = 2000,      /* for an address that is not the last; covers one lost SYN */
    LATE_FAMILY_TIMEOUT_MS = 2000,  /* from the start of a lookup; covers one lost query */
    TLS_CONTEXT_POLL_MS = 5,
    SLOW_CONNECT_MS = 250,      /* an attempt abandoned sooner does not count against its host */
    HOST_PREFERENCE_MS = 60000, /* for a fallback host, before the first is tried again */
};

static bool has_more_addresses(const ow_pooled_connection *connection) {
    return connection->attempt_count < ow_pooled_connection_get_host(connection)->count;
}

static bool has_more_hosts(const ow_pooled_connection *connection) {
    return connection->failed_host_count + 1 < connection->shard->host_count;
}

static bool has_other_targets(const ow_pooled_connection *connection) {
    return has_more_hosts(connection) || connection->shard->pool->options.has_alternatives;
}

static uint8_t get_next_host(const ow_pooled_connection *connection) {
    return (uint8_t)((connection->host_index + 1) % connection->shard->host_count);
}

static void prefer_host(ow_connection_pool_shard *shard, uint8_t host_index) {
    if (shard->preferred_host == host_index)
        return;
    shard->preferred_host = host_index;
    shard->preferred_at = ow_clock_now();
}

void ow_pool_on_connect_cancelled(const ow_pooled_connection *connection) {
    if (ow_pooled_connection_is_connecting(connection))
        ow_dns_cache_entry_skip_address(ow_pooled_connection_get_host(connection),
                                        &connection->address);
    bool was_slow = ow_time_after(connection->opened_at, SLOW_CONNECT_MS) <= ow_clock_now();
    if (was_slow && connection->shard->preferred_host == connection->host_index)
        prefer_host(connection->shard, get_next_host(connection));
}

/* If `connection` has a socket, the next attempt starts once that socket has closed. */
static void retry_connect(ow_pooled_connection *connection, bool changes_host) {
    bool has_socket = connection->state != OW_POOLED_CONNECT_PENDING;
    if (has_socket)
        ow_pooled_connection_close(connection);
    if (changes_host) {
        connection->host_index = get_next_host(connection);
        connection->failed_host_count++;
        connection->attempt_count = 0;
    }
    if (!has_socket)
        ow_pool_connect(connection);
}

/* After every address of a partial DNS result has failed, the other family's may yet arrive.
 * Only the last host waits, so ow_pool_connect keeps `host_index` although `attempt_count` is 0:
 * either `failed_host_count` is nonzero or there is one host. */
static bool wait_for_late_family(ow_pooled_connection *connection) {
    ow_connector *connector = &connection->shard->connectors[connection->host_index];
    ow_time deadline = ow_time_after(connector->host.queried_at, LATE_FAMILY_TIMEOUT_MS);
    if (!connector->host.is_partial || has_other_targets(connection) || deadline <= ow_clock_now())
        return false;
    connector->paused_until = deadline;
    connection->attempt_count = 0;
    return true;
}

void ow_pool_on_connect_failed(ow_pooled_connection *connection, ow_status status,
                               const char *reason) {
    if (status == OW_CONNECT_FAILED &&
        (has_more_addresses(connection) || wait_for_late_family(connection))) {
        retry_connect(connection, false);
        return;
    }
    ow_dns_cache_entry_expire_early(ow_pooled_connection_get_host(connection));
    if (status == OW_CONNECT_FAILED && has_more_hosts(connection)) {
        retry_connect(connection, true);
        return;
    }
    ow_buf text = {0};
    ow_buf_add(&text, status == OW_TLS_FAILED ? OW_STR("TLS with ") : OW_STR("connecting to "));
    if (connection->address.any.sa_family == AF_UNIX)
        ow_buf_printf(&text, "%s", ow_pooled_connection_get_host(connection)->name);
    else
        ow_buf_add_address(&text, &connection->address);
    ow_buf_printf(&text, " failed: %s", reason);
    ow_lease_fail(connection->lease, status, text.failed ? reason : text.data);
    ow_buf_free(&text);
}

void ow_pool_on_connected(ow_pooled_connection *connection) {
    ow_dns_cache_entry_prefer_address(ow_pooled_connection_get_host(connection),
                                      &connection->address);
    prefer_host(connection->shard, connection->host_index);
    ow_pooled_connection_grant(connection, connection->lease);
}

static void on_attempt_timeout(ow_timer *timer) {
    ow_pooled_connection *connection = OW_CONTAINER_OF(timer, ow_pooled_connection, timer);
    if (ow_pooled_connection_is_connecting(connection) &&
        (has_more_addresses(connection) || has_other_targets(connection)))
        ow_pool_on_connect_failed(connection, OW_CONNECT_FAILED, ow_errno_get_message(ETIMEDOUT));
}

/* A socket that has begun to connect; or -1, with errno set. */
static int start_connecting(const ow_address *address) {
    int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -1;
    (void)setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (connect(fd, &address->any, ow_address_get_size(address)) == 0 || errno == EINPROGRESS)
        return fd;
    int error = errno;
    close(fd);
    errno = error;
    return -1;
}

/* Returns false after calling ow_pool_on_connect_failed. */
static bool open_stream(ow_pooled_connection *connection) {
    const ow_dns_cache_entry *host = ow_pooled_connection_get_host(connection);
    const ow_connection_pool_options *options = &connection->shard->pool->options;
    ow_tls_client_context *tls_context = options->tls_context;
    int fd = start_connecting(&connection->address);
    if (fd < 0) {
        ow_pool_on_connect_failed(connection, ow_errno_to_status(errno, OW_CONNECT_FAILED),
                                  ow_errno_get_message(errno));
        return false;
    }
    SSL *tls = tls_context ? ow_tls_client_context_new_session(tls_context, fd, host->name,
                                                               options->tls_options)
                           : NULL;
    if ((tls_context && !tls) ||
        !ow_stream_start(&connection->stream, &ow_pooled_connection_events, fd, tls, true)) {
        if (tls)
            ow_tls_close(tls, false);
        close(fd);
        ow_pool_on_connect_failed(connection, OW_NO_MEMORY, ow_status_message(OW_NO_MEMORY));
        return false;
    }
    return true;
}

static void start_attempt(ow_pooled_connection *connection) {
    const ow_dns_cache_entry *host = ow_pooled_connection_get_host(connection);
    connection->opened_at = ow_clock_read();
    size_t index = connection->attempt_count++
                       ? ow_dns_cache_entry_get_next_index(host, &connection->address)
                       : host->preferred_index;
    memcpy(&connection->address, &host->addresses[index], sizeof connection->address);

    if (connection->transport)
        connection->transport->open(connection->transport_state, &connection->address,
                                    connection->shard->pool->options.context);
    else if (!open_stream(connection))
        return;
    connection->state = OW_POOLED_CONNECTING;
    if (has_more_addresses(connection) || has_other_targets(connection) || host->is_partial)
        ow_timer_start_after(&connection->timer, ATTEMPT_TIMEOUT_MS, on_attempt_timeout);
}

static ow_pooled_connection *pop_connection(ow_list *list) {
    ow_list *link = ow_list_pop_front(list);
    return link ? OW_CONTAINER_OF(link, ow_pooled_connection, link) : NULL;
}

static void fail_pending_connects(ow_connector *connector, ow_status status, const char *reason) {
    ow_buf text = {0};
    ow_buf_printf(&text, "looking up %s failed: %s", connector->host.name, reason);
    /* `on_failed` may start a new lease, which must not fail along with these. */
    ow_list failed;
    ow_list_init(&failed);
    ow_list_splice_back(&failed, &connector->pending_connects);
    for (ow_pooled_connection *connection; (connection = pop_connection(&failed));)
        if (has_more_hosts(connection))
            retry_connect(connection, true);
        else
            ow_lease_fail(connection->lease, status, text.failed ? reason : text.data);
    ow_buf_free(&text);
}

static void start_pending_connects(ow_timer *timer) {
    ow_connector *connector = OW_CONTAINER_OF(timer, ow_connector, timer);
    ow_tls_client_context *tls_context = connector->shard->pool->options.tls_context;
    ow_timer_stop(timer);
    if (!connector->host.count || ow_list_is_empty(&connector->pending_connects))
        return;
    if (tls_context && !ow_tls_client_context_ensure_loaded(tls_context)) {
        ow_timer_start_after(timer, TLS_CONTEXT_POLL_MS, start_pending_connects);
        return;
    }
    while (!ow_list_is_empty(&connector->pending_connects)) {
        if (connector->paused_until > ow_clock_now()) {
            ow_timer_start_at(timer, connector->paused_until, start_pending_connects);
            return;
        }
        start_attempt(pop_connection(&connector->pending_connects));
    }
}

static void on_resolved(ow_dns_cache_entry *host, ow_status status, const char *reason) {
    ow_connector *connector = OW_CONTAINER_OF(host, ow_connector, host);
    connector->paused_until = 0;
    ow_pool_shard_prune_idle(connector->shard);
    if (host->count)
        start_pending_connects(&connector->timer);
    else
        fail_pending_connects(connector, status, reason);
}

static void resolve_and_connect(ow_loop_callback *callback) {
    ow_connector *connector = OW_CONTAINER_OF(callback, ow_connector, connect_callback);
    ow_dns_cache_entry *host = &connector->host;
    if (host->count && (host->is_partial || !ow_dns_cache_entry_is_stale(host)))
        start_pending_connects(&connector->timer);
    else if (!ow_dns_cache_entry_refresh(host))
        on_resolved(host, OW_NO_MEMORY, ow_status_message(OW_NO_MEMORY));
    else if (host->count)
        ow_timer_start_at(&connector->timer,
                          ow_time_after(host->queried_at, STALE_LOOKUP_TIMEOUT_MS),
                          start_pending_connects);
}

void ow_pool_shard_refresh_hosts(ow_connection_pool_shard *shard) {
    for (size_t i = 0; i < shard->host_count; i++) {
        ow_connector *connector = &shard->connectors[i];
        if (ow_dns_cache_entry_is_stale(&connector->host) && !connector->host.lookup)
            ow_loop_queue_internal(&connector->connect_callback, resolve_and_connect);
    }
}

void ow_pool_connect(ow_pooled_connection *connection) {
    ow_connection_pool_shard *shard = connection->shard;
    if (ow_time_after(shard->preferred_at, HOST_PREFERENCE_MS) <= ow_clock_now() ||
        shard->preferred_at <= shard->pool->invalidated_at)
        shard->preferred_host = 0;
    if (!connection->attempt_count && !connection->failed_host_count)
        connection->host_index = shard->preferred_host;
    ow_connector *connector = &shard->connectors[connection->host_index];
    connection->state = OW_POOLED_CONNECT_PENDING;
    ow_list_push_back(&connector->pending_connects, &connection->link);
    ow_loop_queue_internal(&connector->connect_callback, resolve_and_connect);
}

bool ow_connector_init(ow_connector *connector, ow_connection_pool_shard *shard,
                       ow_connection_pool_host host) {
    *connector = (ow_connector){
        .host = {host.name, host.port, shard->pool->options.dns, on_resolved}, .shard = shard};
    ow_list_init(&connector->pending_connects);
    return ow_dns_cache_entry_init(&connector->host);
}

void ow_connector_free(ow_connector *connector) {
    ow_loop_callback_cancel(&connector->connect_callback);
    ow_timer_stop(&connector->timer);
    ow_dns_cache_entry_free(&connector->host);
}
