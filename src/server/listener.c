/* Listening and accepting. Each connection goes to the loop with the fewest connections, which
 * balances even a small number; the kernel's hash-based distribution does not. */
#include "server/server.h"

#include "base/log/log.h"
#include "net/io.h"
#include "server/h1/connection.h"
#include "server/h1/response.h"
#include "server/h2/connection.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

enum { MAX_ACCEPTS_PER_ITERATION = 256, ACCEPT_BACKOFF_MS = 20, WARNING_INTERVAL_MS = 1000 };

static void reserve_fd(ow_server *server) {
    if (server->spare_fd < 0)
        server->spare_fd = open("/", O_PATH | O_CLOEXEC);
}

bool ow_server_listen(ow_server *server, int listener, ow_loop *const *loops, size_t count) {
    server->listener = listener;
    server->loops = aligned_alloc(alignof(ow_server_loop), count * sizeof *server->loops);
    server->loop_count = count;
    if (!server->loops)
        return false;
    for (size_t i = 0; i < count; i++) {
        ow_server_loop *server_loop = &server->loops[i];
        *server_loop = (ow_server_loop){.server = server, .loop = loops[i]};
        ow_list_init(&server_loop->connections);
        ow_list_init(&server_loop->h2_connections);
        ow_admission_init(&server_loop->admission, server->service, server->options.queue_ms);
        /* Without entropy the ids start at 0, which only makes them repeat between loops. */
        if (getentropy(&server_loop->next_request_id, sizeof server_loop->next_request_id) != 0)
            server_loop->next_request_id = 0;
    }
    reserve_fd(server);
    return true;
}

void ow_server_free(ow_server *server) {
    if (server->listener >= 0)
        close(server->listener);
    if (server->spare_fd >= 0)
        close(server->spare_fd);
    free(server->loops);
}

/* NULL if `max_connections` is reached. */
static ow_server_loop *find_least_loaded_loop(ow_server *server) {
    ow_server_loop *best = NULL;
    size_t min_load = SIZE_MAX, total = 0;
    for (size_t i = 0; i < server->loop_count; i++) {
        ow_server_loop *server_loop = &server->loops[(server->next_loop + i) % server->loop_count];
        size_t load = atomic_load_explicit(&server_loop->connection_count, memory_order_relaxed);
        total += load;
        if (load < min_load) {
            min_load = load;
            best = server_loop;
        }
    }
    server->next_loop++;
    return total < server->options.max_connections ? best : NULL;
}

static void reject_connection(ow_server *server, int fd, const char *reason) {
    if (server->tls) /* a response would cost a handshake */
        close(fd);
    else
        ow_h1_reject_socket(fd);
    if (!server->last_warning_at ||
        ow_time_after(server->last_warning_at, WARNING_INTERVAL_MS) <= ow_clock_now()) {
        server->last_warning_at = ow_clock_now();
        ow_log_warn("refusing connections", ow_field("error", reason));
    }
}

static int accept_connection(const ow_server *server, ow_address *peer_address) {
    *peer_address = (ow_address){0};
    return accept4(server->listener, &peer_address->any, &(socklen_t){sizeof *peer_address},
                   SOCK_NONBLOCK | SOCK_CLOEXEC);
}

/* With no descriptor to accept into, clients would wait in the backlog with no response. */
static bool reject_with_spare_fd(ow_server *server) {
    if (server->spare_fd < 0)
        return false;
    close(server->spare_fd);
    server->spare_fd = -1;
    int fd = accept_connection(server, &(ow_address){0});
    bool made_progress = fd >= 0 || errno == EAGAIN;
    if (fd >= 0)
        reject_connection(server, fd, "out of descriptors");
    reserve_fd(server);
    return made_progress;
}

static void resume_accepting(ow_timer *timer) {
    ow_server *server = OW_CONTAINER_OF(timer, ow_server, accept_backoff_timer);
    reserve_fd(server);
    ow_loop_set_interest(&server->watch, OW_READABLE);
}

static void on_accept_error(ow_server *server, int error) {
    ow_status status =
        ow_errno_to_status(error, OW_OK); /* any other error concerns one connection */
    if (status == OW_OK || (status == OW_BUSY && reject_with_spare_fd(server)))
        return;
    /* The listener stays readable, so trying again at once would spin. */
    ow_loop_set_interest(&server->watch, 0);
    ow_timer_start_after(&server->accept_backoff_timer, ACCEPT_BACKOFF_MS, resume_accepting);
}

/* Much cheaper than an accept that fails with EAGAIN, for which the kernel allocates a socket. */
static bool has_pending_connection(const ow_server *server) {
    return poll(&(struct pollfd){.fd = server->listener, .events = POLLIN}, 1, 0) != 0;
}

static void on_readable(ow_watch *watch, unsigned) {
    ow_server *server = OW_CONTAINER_OF(watch, ow_server, watch);
    for (int i = 0; i < MAX_ACCEPTS_PER_ITERATION && (!i || has_pending_connection(server)); i++) {
        ow_address peer_address;
        int fd = accept_connection(server, &peer_address);
        if (fd < 0) {
            on_accept_error(server, errno);
            return;
        }
        ow_server_loop *server_loop = find_least_loaded_loop(server);
        if (!server_loop)
            reject_connection(server, fd, "server.max_connections or RLIMIT_NOFILE is reached");
        else if (!ow_connection_new(server_loop, fd, &peer_address))
            reject_connection(server, fd, ow_status_message(OW_NO_MEMORY));
    }
}

bool ow_server_accept(ow_server *server) {
    return ow_loop_watch(&server->watch, server->listener, OW_READABLE, on_readable);
}

void ow_server_stop_accepting(ow_server *server) {
    if (server->watch.on_ready)
        on_readable(&server->watch, OW_READABLE); /* closing would reset the backlog */
    ow_loop_unwatch(&server->watch);
    ow_timer_stop(&server->accept_backoff_timer);
    close(server->listener);
    server->listener = -1;
}

void ow_server_drain(ow_server *server, bool force) {
    if (!server->loops) /* it never listened */
        return;
    ow_body_sources_notify_shutdown();
    OW_LIST_FOR_EACH (link, &server->loops[ow_current.loop->index].connections)
        ow_connection_drain(link, force);
    ow_h2_connections_drain(&server->loops[ow_current.loop->index], force);
}
