/* DNS through c-ares.
 *
 * Each lookup has its own channel. Lookups are rare, since cache_entry.c caches the results, and
 * this way each reads the current resolv.conf, gets a new source port and can be cancelled alone.
 *
 * c-ares reads resolv.conf and hosts when a lookup starts, so that step runs on the network thread
 * pool. The channel then passes to the loop, which waits for the response.
 *
 * A and AAAA are separate queries: for AF_UNSPEC, c-ares waits for both and reports one status.
 * The search list is applied here, since in c-ares each query would go through it alone, and the
 * two could resolve different hosts. */
#include "net/dns/resolver.h"

#include "async/thread_pool.h"
#include "net/io.h"

#define CARES_NO_DEPRECATED /* the replacements are not in the versions that distributions ship */
#include <ares.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

/* The timeout doubles with each attempt. */
enum { INITIAL_TIMEOUT_MS = 1000, MAX_ATTEMPTS = 3 };

/* RFC 8305, section 3: how long one family's addresses wait for the other query. */
enum { RESOLUTION_DELAY_MS = 50 };

typedef struct {
    ow_dns_lookup *lookup;
    struct ares_addrinfo *found; /* NULL unless it has an address */
    int status;
    bool is_done;
} family_query;

struct ow_dns_lookup {
    ares_channel channel;
    struct ares_options system_options;  /* for `domains` and `ndots` */
    int next_candidate, candidate_count; /* the name itself, and with each search domain */
    ow_list sockets;
    ow_timer timer, delay_timer;
    ow_loop_callback finish_callback;
    uint16_t port;
    family_query queries[2]; /* A and AAAA, for the current candidate */
    ow_dns_result failure;   /* a lack of memory or descriptors, which ends both queries */
    void (*done)(void *owner, const ow_dns_result *result);
    void *owner; /* NULL if it was cancelled while starting */
    ow_work_item start_work;
    bool starting;
    const char *servers;
    char name[]; /* and `servers` after it */
};

typedef struct {
    ow_watch watch;
    ow_list link;
    ow_dns_lookup *lookup;
} watched_socket;

static void on_timer(ow_timer *timer);
static void fail_lookup(ow_dns_lookup *lookup, int status);
static void query_next_candidate(ow_dns_lookup *lookup);

/* c-ares drops a response that it has no memory to parse, and waits for another. */
static thread_local bool alloc_failed;

static void *malloc_tracked(size_t size) {
    void *memory = malloc(size);
    alloc_failed |= !memory;
    return memory;
}

static void schedule_timeout(ow_dns_lookup *lookup) {
    struct timeval wait;
    if (ares_timeout(lookup->channel, NULL, &wait))
        ow_timer_start_after(&lookup->timer, wait.tv_sec * 1000 + wait.tv_usec / 1000 + 1,
                             on_timer);
}

static void process_sockets(ow_dns_lookup *lookup, ares_socket_t readable, ares_socket_t writable) {
    alloc_failed = false;
    ares_process_fd(lookup->channel, readable, writable);
    if (alloc_failed)
        fail_lookup(lookup, ARES_ENOMEM);
    schedule_timeout(lookup);
}

static void on_timer(ow_timer *timer) {
    process_sockets(OW_CONTAINER_OF(timer, ow_dns_lookup, timer), ARES_SOCKET_BAD, ARES_SOCKET_BAD);
}

/* After an error, c-ares learns the cause by reading. */
static void on_ready(ow_watch *watch, unsigned events) {
    events = events & OW_POLL_ERROR ? OW_READABLE : events;
    process_sockets(OW_CONTAINER_OF(watch, watched_socket, watch)->lookup,
                    events & OW_READABLE ? watch->fd : ARES_SOCKET_BAD,
                    events & OW_WRITABLE ? watch->fd : ARES_SOCKET_BAD);
}

static watched_socket *find_socket(ow_dns_lookup *lookup, ares_socket_t fd) {
    OW_LIST_FOR_EACH (link, &lookup->sockets) {
        watched_socket *socket = OW_CONTAINER_OF(link, watched_socket, link);
        if (socket->watch.fd == fd)
            return socket;
    }
    return NULL;
}

static bool add_socket(ow_dns_lookup *lookup, ares_socket_t fd, unsigned events) {
    watched_socket *socket = malloc(sizeof *socket);
    if (!socket || !ow_loop_watch(&socket->watch, fd, events, on_ready)) {
        free(socket);
        return false;
    }
    socket->lookup = lookup;
    ow_list_push_back(&lookup->sockets, &socket->link);
    return true;
}

static void on_socket_state(void *self, ares_socket_t fd, int readable, int writable) {
    if (((ow_dns_lookup *)self)->starting)
        return;
    watched_socket *socket = find_socket(self, fd);
    unsigned events = (readable ? OW_READABLE : 0) | (writable ? OW_WRITABLE : 0);
    if (socket && events) {
        ow_loop_set_interest(&socket->watch, events);
    } else if (socket) {
        ow_loop_unwatch(&socket->watch);
        ow_list_remove(&socket->link);
        free(socket);
    } else if (events && !add_socket(self, fd, events)) {
        fail_lookup(self, ARES_ENOMEM);
    }
}

static ow_dns_result make_failure(int status) {
    return (ow_dns_result){.status = status == ARES_ENOMEM ? OW_NO_MEMORY : OW_DNS_FAILED,
                           .reason = ares_strerror(status)};
}

static bool append_addresses(ow_dns_result *result, const struct ares_addrinfo *found,
                             uint16_t port) {
    for (const struct ares_addrinfo_node *node = found->nodes; node; node = node->ai_next) {
        ow_address *addresses = realloc(result->addresses, (result->count + 1) * sizeof *addresses);
        if (!addresses)
            return false;
        result->addresses = addresses;
        ow_address *address = memset(&addresses[result->count++], 0, sizeof *address);
        memcpy(address, node->ai_addr, OW_MIN(node->ai_addrlen, sizeof *address));
        address->v4.sin_port = htons(port); /* same offset in both families */
        result->ttl_ms = OW_MIN(result->ttl_ms, (int64_t)node->ai_ttl * 1000);
    }
    for (const struct ares_addrinfo_cname *alias = found->cnames; alias; alias = alias->next)
        result->ttl_ms = OW_MIN(result->ttl_ms, (int64_t)alias->ttl * 1000);
    return true;
}

static bool is_negative(const family_query *query) {
    return query->status == ARES_ENOTFOUND || query->status == ARES_ENODATA;
}

static bool has_more_candidates(const ow_dns_lookup *lookup) {
    return lookup->next_candidate < lookup->candidate_count;
}

static ow_dns_result build_result(const ow_dns_lookup *lookup) {
    if (lookup->failure.status != OW_OK)
        return lookup->failure;
    ow_dns_result result = {.ttl_ms = INT64_MAX};
    for (size_t i = 0; i < OW_ARRAY_SIZE(lookup->queries); i++) {
        const family_query *query = &lookup->queries[i];
        result.is_resolved[i] = query->found || is_negative(query);
        if (query->found && !append_addresses(&result, query->found, lookup->port)) {
            free(result.addresses);
            return make_failure(ARES_ENOMEM);
        }
    }
    if (!result.count) {
        bool only_ipv6_failed = result.is_resolved[0] && !result.is_resolved[1];
        result.status = OW_DNS_FAILED;
        result.reason = ares_strerror(lookup->queries[only_ipv6_failed].status);
        result.ttl_ms = 0;
        if (has_more_candidates(lookup)) /* the known addresses may be a later candidate's */
            result.is_resolved[0] = result.is_resolved[1] = false;
    }
    return result;
}

/* Ends the lookup, unless both families are known to have no address and a candidate remains. */
static void finish_candidate(ow_loop_callback *callback) {
    ow_dns_lookup *lookup = OW_CONTAINER_OF(callback, ow_dns_lookup, finish_callback);
    if (lookup->failure.status == OW_OK && is_negative(&lookup->queries[0]) &&
        is_negative(&lookup->queries[1]) && has_more_candidates(lookup)) {
        query_next_candidate(lookup);
        schedule_timeout(lookup);
        return;
    }
    auto done = lookup->done;
    void *owner = lookup->owner;
    ow_dns_result result = build_result(lookup);
    ow_dns_lookup_cancel(lookup);
    done(owner, &result);
}

static void on_resolution_delay(ow_timer *timer) {
    ow_dns_lookup *lookup = OW_CONTAINER_OF(timer, ow_dns_lookup, delay_timer);
    ow_dns_result result = build_result(lookup);
    result.is_partial = true;
    if (result.status == OW_OK)
        lookup->done(lookup->owner, &result);
}

static bool is_complete(const ow_dns_lookup *lookup) {
    return lookup->failure.status != OW_OK ||
           (lookup->queries[0].is_done && lookup->queries[1].is_done);
}

/* A channel cannot be destroyed from its own callback, so finish_candidate is deferred. */
static void schedule_result(ow_dns_lookup *lookup) {
    if (lookup->starting)
        return;
    if (is_complete(lookup))
        ow_loop_queue_internal(&lookup->finish_callback, finish_candidate);
    else if (lookup->queries[0].found || lookup->queries[1].found)
        ow_timer_start_after(&lookup->delay_timer, RESOLUTION_DELAY_MS, on_resolution_delay);
}

static void fail_lookup(ow_dns_lookup *lookup, int status) {
    lookup->failure = make_failure(status);
    schedule_result(lookup);
}

static void on_result(void *self, int status, int, struct ares_addrinfo *found) {
    family_query *query = self;
    ow_dns_lookup *lookup = query->lookup;
    if (status == ARES_SUCCESS && !found->nodes)
        status = ARES_ENODATA;
    query->status = status;
    query->is_done = true;
    if (status == ARES_SUCCESS)
        query->found = found;
    else if (found)
        ares_freeaddrinfo(found);
    if (status == ARES_ENOMEM)
        fail_lookup(lookup, status);
    else
        schedule_result(lookup);
}

/* c-ares requires this before the program starts any thread. It can fail only on Windows. */
[[gnu::constructor]] static void init_library(void) {
    (void)ares_library_init_mem(ARES_LIB_INIT_ALL, malloc_tracked, free, realloc);
}

/* `source` is 'f' for the hosts file, or 'b' for the name servers, with no search list. */
static int open_channel(ares_channel *channel, const char *servers, char source,
                        ow_dns_lookup *lookup) {
    struct ares_options options = {.timeout = INITIAL_TIMEOUT_MS,
                                   .tries = MAX_ATTEMPTS,
                                   .lookups = (char[]){source, 0},
                                   .sock_state_cb = on_socket_state,
                                   .sock_state_cb_data = lookup};
    int mask = ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES | ARES_OPT_LOOKUPS | ARES_OPT_SOCK_STATE_CB;
    int status =
        ares_init_options(channel, &options, mask | (source == 'b' ? ARES_OPT_DOMAINS : 0));
    return status || !*servers ? status : ares_set_servers_ports_csv(*channel, servers);
}

bool ow_dns_is_valid_server_list(const char *servers) {
    ares_channel channel = NULL;
    int status = open_channel(&channel, servers, 'b', NULL);
    if (channel)
        ares_destroy(channel);
    return status == ARES_SUCCESS;
}

/* When descriptors are exhausted, c-ares reports a server failure or falls back to its defaults;
 * only errno shows the cause. */
static bool check_fd_exhaustion(ow_dns_lookup *lookup) {
    int error = errno;
    if (error != EMFILE && error != ENFILE)
        return false;
    lookup->failure = (ow_dns_result){.status = OW_BUSY, .reason = ow_errno_get_message(error)};
    return true;
}

static void start_query(ow_dns_lookup *lookup, const char *name, int family) {
    family_query *query = &lookup->queries[family == AF_INET6];
    struct ares_addrinfo_hints hints = {.ai_family = family, .ai_socktype = SOCK_STREAM};
    query->lookup = lookup;
    errno = 0;
    ares_getaddrinfo(lookup->channel, name, NULL, &hints, on_result, query);
    if (query->status != ARES_SUCCESS)
        check_fd_exhaustion(lookup);
}

/* As in resolv.conf(5), the name itself is first if it has `ndots` dots, and otherwise last. */
static void query_next_candidate(ow_dns_lookup *lookup) {
    const struct ares_options *options = &lookup->system_options;
    int dot_count = 0;
    for (const char *c = lookup->name; *c; c++)
        dot_count += *c == '.';
    int index = lookup->next_candidate++ - (dot_count >= options->ndots);
    bool has_domain = lookup->candidate_count > 1 && index >= 0 && index < options->ndomains;
    char name[512]; /* a truncated name exceeds the limit of 255 bytes, so c-ares rejects it */
    (void)snprintf(name, sizeof name - 1, "%s.%s", lookup->name,
                   has_domain ? options->domains[index] : "");
    size_t length = strlen(name);
    while (length && name[length - 1] == '.')
        length--;
    memcpy(name + length, ".", 2);
    lookup->queries[0] = lookup->queries[1] = (family_query){0};
    start_query(lookup, name, AF_INET);
    start_query(lookup, name, AF_INET6);
}

static bool open_lookup_channel(ow_dns_lookup *lookup, char source) {
    if (lookup->channel)
        ares_destroy(lookup->channel);
    lookup->channel = NULL;
    errno = 0;
    int status = open_channel(&lookup->channel, lookup->servers, source, lookup);
    if (status == ARES_SUCCESS && source == 'f')
        status = ares_save_options(lookup->channel, &lookup->system_options, &(int){0});
    if (!check_fd_exhaustion(lookup) && status != ARES_SUCCESS)
        fail_lookup(lookup, status);
    return lookup->failure.status == OW_OK;
}

/* The hosts file has a channel of its own, so that later candidates read no file on the loop. */
static void run_start(ow_work_item *work) {
    ow_dns_lookup *lookup = OW_CONTAINER_OF(work, ow_dns_lookup, start_work);
    if (!open_lookup_channel(lookup, 'f'))
        return;
    lookup->queries[1] = (family_query){.status = ARES_ENODATA, .is_done = true};
    start_query(lookup, lookup->name, AF_UNSPEC);
    if (lookup->queries[0].found || lookup->failure.status != OW_OK ||
        !open_lookup_channel(lookup, 'b'))
        return;
    const char *last_dot = strrchr(lookup->name, '.');
    bool is_absolute = last_dot && !last_dot[1];
    lookup->candidate_count = is_absolute ? 1 : 1 + lookup->system_options.ndomains;
    query_next_candidate(lookup);
}

static void watch_initial_sockets(ow_dns_lookup *lookup) {
    ares_socket_t fds[ARES_GETSOCK_MAXNUM / 2]; /* the macros overflow on the last index */
    int socket_mask = ares_getsock(lookup->channel, fds, OW_ARRAY_SIZE(fds));
    for (size_t i = 0; i < OW_ARRAY_SIZE(fds); i++)
        if (ARES_GETSOCK_READABLE(socket_mask, i) || ARES_GETSOCK_WRITABLE(socket_mask, i))
            on_socket_state(lookup, fds[i], ARES_GETSOCK_READABLE(socket_mask, i),
                            ARES_GETSOCK_WRITABLE(socket_mask, i));
}

static void on_started(ow_work_item *work) {
    ow_dns_lookup *lookup = OW_CONTAINER_OF(work, ow_dns_lookup, start_work);
    lookup->starting = false;
    if (!lookup->owner) {
        ow_dns_lookup_cancel(lookup);
    } else if (is_complete(lookup)) {
        finish_candidate(&lookup->finish_callback);
    } else {
        watch_initial_sockets(lookup);
        schedule_timeout(lookup);
        schedule_result(lookup);
    }
}

ow_dns_lookup *ow_dns_lookup_start(const char *servers, const char *name, uint16_t port,
                                   void (*done)(void *owner, const ow_dns_result *result),
                                   void *owner) {
    static const ow_work_kind start_kind = {run_start, on_started};
    size_t name_size = strlen(name) + 1, servers_size = strlen(servers) + 1;
    ow_dns_lookup *lookup = malloc(sizeof *lookup + name_size + servers_size);
    if (!lookup)
        return NULL;
    *lookup = (ow_dns_lookup){.port = port, .done = done, .owner = owner, .starting = true};
    memcpy(lookup->name, name, name_size);
    lookup->servers = memcpy(lookup->name + name_size, servers, servers_size);
    ow_list_init(&lookup->sockets);
    if (!ow_work_submit(&lookup->start_work, &start_kind, &ow_current.loop->thread_pools->network,
                        NULL, true)) {
        free(lookup);
        return NULL;
    }
    return lookup;
}

void ow_dns_lookup_cancel(ow_dns_lookup *lookup) {
    if (lookup->starting) {
        lookup->owner = NULL;
        ow_work_cancel(&lookup->start_work);
        return;
    }
    if (lookup->channel)
        ares_destroy(lookup->channel); /* calls on_result if the query is pending */
    ares_destroy_options(&lookup->system_options);
    ow_loop_callback_cancel(&lookup->finish_callback);
    ow_timer_stop(&lookup->timer);
    ow_timer_stop(&lookup->delay_timer);
    for (size_t i = 0; i < OW_ARRAY_SIZE(lookup->queries); i++)
        if (lookup->queries[i].found)
            ares_freeaddrinfo(lookup->queries[i].found);
    free(lookup);
}
