/* The server's settings. */
#include "server/server.h"

#include "base/memory/block.h"
#include "base/memory/cgroup.h"

#include <sys/resource.h>

enum { DEFAULT_MAX_CONNECTIONS = 100000, MAX_RESERVED_FDS = 2048 };

/* Raises RLIMIT_NOFILE to its hard limit, and reserves some descriptors for upstreams and files. */
static size_t get_fd_connection_limit(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return SIZE_MAX;
    if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}) == 0)
        limit.rlim_cur = limit.rlim_max;
    return limit.rlim_cur - OW_MIN(limit.rlim_cur / 8, MAX_RESERVED_FDS);
}

/* Half of the machine's memory, or of the control group's limit if that is less. */
static size_t get_default_memory_limit(void) {
    uint64_t total = ow_read_total_memory("/proc/meminfo");
    uint64_t limit = ow_cgroup_get_memory_limit("/proc/self/cgroup", "/sys/fs/cgroup");
    return OW_MIN(total, limit) / 2;
}

void ow_server_read_host(ow_config *config, const char *name, uint16_t port, ow_address *address) {
    const char *host = ow_config_get_string(config, name, "127.0.0.1",
                                            "Address to listen on; 0.0.0.0 or :: for all of them");
    char unbracketed[64] = "";
    size_t len = strlen(host);
    bool bracketed = len > 2 && len < sizeof unbracketed && host[0] == '[' && host[len - 1] == ']';
    if (bracketed)
        memcpy(unbracketed, host + 1, len - 2);
    const char *numeric =
        ow_str_equal_nocase(ow_str_of(host), OW_STR("localhost")) ? "127.0.0.1" : host;
    if (!ow_address_parse(address, bracketed ? unbracketed : numeric, port))
        ow_config_add_error(config, name, "\"%s\" must be an IPv4 or IPv6 address", host);
}

static void read_http2(ow_config *config, ow_server_options *options) {
    options->http2 = ow_config_get_bool(config, "server.http2", true,
                                        "Serve HTTP/2 as well as HTTP/1: on or off");
    options->max_streams =
        (uint32_t)ow_config_get_int(config, "server.max_streams", 256, 1, 100000,
                                    "Maximum concurrent streams per HTTP/2 connection");
}

void ow_server_init(ow_server *server, ow_config *config, const ow_service *service) {
    *server = (ow_server){.service = service, .listener = -1, .spare_fd = -1};
    ow_server_options *options = &server->options;
    int64_t port = ow_config_get_int(config, "server.port", 8080, 0, UINT16_MAX,
                                     "Port; 0 for any that is free");
    ow_server_read_host(config, "server.host", (uint16_t)port, &options->address);
    read_http2(config, options);
    size_t configured_limit =
        (size_t)ow_config_get_int(config, "server.max_connections", DEFAULT_MAX_CONNECTIONS, 1,
                                  INT32_MAX, "Maximum open connections; capped by RLIMIT_NOFILE");
    size_t fd_limit = get_fd_connection_limit();
    options->max_connections = OW_MIN(configured_limit, fd_limit);
    options->max_head = ow_config_get_size(config, "server.max_head", (size_t)32 * 1024, 256,
                                           "Maximum size of the request line and headers");
    options->read_timeout_ms =
        ow_config_get_ms(config, "server.read_timeout_ms", 10000,
                         "Timeout for a request's head, and between reads of its body");
    options->write_timeout_ms = ow_config_get_ms(config, "server.write_timeout_ms", 30000,
                                                 "Timeout while a client reads none of a response");
    options->idle_timeout_ms = ow_config_get_ms(config, "server.idle_timeout_ms", 75000,
                                                "Keep-alive timeout between requests");
    options->queue_ms = ow_config_get_ms(
        config, "server.queue_ms", 100, "Queueing delay beyond which an overloaded loop sends 503");
    ow_blocks_set_limit(ow_config_get_size(config, "server.max_memory", get_default_memory_limit(),
                                           OW_BLOCK_SMALL,
                                           "Memory that requests in flight may hold together"));
}
