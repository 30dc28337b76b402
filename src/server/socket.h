/* Listening sockets, by name. They are separate from the servers that accept on them, so that they
 * can be passed from one process to the next. */
#pragma once

#include "base/log/log.h"
#include "net/address.h"

enum { OW_MAX_SOCKETS = 8 };

#define OW_SERVER_SOCKET "server"

typedef struct ow_socket {
    char name[32]; /* the section of its settings: NAME.host and NAME.port */
    int fd;
    bool activated; /* the service manager chose its address, so the settings do not */
    bool claimed;   /* by this process */
} ow_socket;

/* Owns its descriptors. */
typedef struct ow_sockets {
    uint32_t count;
    ow_socket items[OW_MAX_SOCKETS];
} ow_sockets;

/* NULL if there is none. */
ow_socket *ow_sockets_find(ow_sockets *set, const char *name);

/* Takes ownership of `fd`, unless the set is full or the name too long: then NULL, with errno
 * set. */
ow_socket *ow_sockets_add(ow_sockets *set, const char *name, int fd);

/* Returns a non-blocking listener, which the caller closes, and sets `*address` to its bound
 * address. Reuses the socket `name` in `set` if that is bound to `*address`, where port 0 matches
 * any; otherwise binds a replacement. On failure, logs the error and returns -1. */
int ow_sockets_listen(ow_sockets *set, const char *name, ow_address *address);

/* Closes the sockets that are neither `claimed` nor `activated`. */
void ow_sockets_prune(ow_sockets *set);
void ow_sockets_close(ow_sockets *set);

/* Logs `message` with the address as a URL, and one more field. */
void ow_socket_log(ow_log_level level, const char *message, const ow_address *address, bool secure,
                   ow_log_field extra_field);
