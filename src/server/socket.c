/* Binding a listening socket, or finding it among those that were inherited. */
#include "server/socket.h"

#include "net/io.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <unistd.h>

ow_socket *ow_sockets_find(ow_sockets *set, const char *name) {
    for (ow_socket *entry = set->items; entry < set->items + set->count; entry++)
        if (!strcmp(entry->name, name))
            return entry;
    return NULL;
}

ow_socket *ow_sockets_add(ow_sockets *set, const char *name, int fd) {
    if (set->count == OW_MAX_SOCKETS || strlen(name) >= sizeof set->items->name) {
        errno = ENOBUFS;
        return NULL;
    }
    ow_socket *added = &set->items[set->count++];
    *added = (ow_socket){.fd = fd};
    memcpy(added->name, name, strlen(name));
    return added;
}

static void remove_socket(ow_sockets *set, ow_socket *item) {
    close(item->fd);
    *item = set->items[--set->count];
}

void ow_sockets_prune(ow_sockets *set) {
    for (uint32_t i = set->count; i-- > 0;)
        if (!set->items[i].claimed && !set->items[i].activated)
            remove_socket(set, &set->items[i]);
}

void ow_sockets_close(ow_sockets *set) {
    while (set->count)
        remove_socket(set, set->items);
}

static bool read_address(int fd, ow_address *address) {
    memset(address, 0, sizeof *address);
    return getsockname(fd, &address->any, &(socklen_t){sizeof *address}) == 0;
}

static bool is_bound_to(int fd, const ow_address *expected) {
    ow_address actual;
    if (!read_address(fd, &actual) || actual.any.sa_family != expected->any.sa_family)
        return false;
    if (expected->v4.sin_port &&
        expected->v4.sin_port != actual.v4.sin_port) /* same offset in v6 */
        return false;
    return actual.any.sa_family == AF_INET
               ? actual.v4.sin_addr.s_addr == expected->v4.sin_addr.s_addr
               : IN6_ARE_ADDR_EQUAL(&actual.v6.sin6_addr, &expected->v6.sin6_addr);
}

static ow_socket *bind_socket(ow_sockets *set, const char *name, const ow_address *address) {
    int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return NULL;
    (void)setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (address->any.sa_family == AF_INET6)
        (void)setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    /* The kernel caps the backlog at net.core.somaxconn. */
    bool listening =
        bind(fd, &address->any, ow_address_get_size(address)) == 0 && listen(fd, INT32_MAX) == 0;
    ow_socket *added = listening ? ow_sockets_add(set, name, fd) : NULL;
    if (!added)
        close(fd);
    return added;
}

static int claim_socket(ow_socket *item, ow_address *address) {
    item->claimed = true;
    /* inherited by accepted sockets */
    (void)setsockopt(item->fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (fcntl(item->fd, F_SETFL, O_NONBLOCK) != 0 || !read_address(item->fd, address))
        return -1;
    return fcntl(item->fd, F_DUPFD_CLOEXEC, 0);
}

int ow_sockets_listen(ow_sockets *set, const char *name, ow_address *address) {
    ow_socket *item = ow_sockets_find(set, name);
    if (item && !item->activated && !is_bound_to(item->fd, address)) {
        remove_socket(set, item);
        item = NULL;
    }
    if (!item)
        item = bind_socket(set, name, address);
    int fd = item ? claim_socket(item, address) : -1;
    if (fd < 0) {
        const char *reason = ow_errno_get_message(errno);
        char message[128];
        (void)snprintf(message, sizeof message, "cannot listen: set %s.host and %s.port", name,
                       name);
        ow_socket_log(OW_LOG_ERROR, message, address, false, ow_field("error", reason));
    }
    return fd;
}

void ow_socket_log(ow_log_level level, const char *message, const ow_address *address, bool secure,
                   ow_log_field extra_field) {
    ow_buf url = {0};
    ow_buf_add(&url, secure ? OW_STR("https://") : OW_STR("http://"));
    ow_buf_add_address(&url, address);
    const ow_log_field fields[] = {ow_field("url", url.failed ? OW_STR("") : ow_buf_as_str(&url)),
                                   extra_field, ow_field("pid", getpid())};
    ow_log_write(level, 0, message, fields, OW_ARRAY_SIZE(fields));
    ow_buf_free(&url);
}
