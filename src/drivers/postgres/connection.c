/* Opening, watching, moving and closing a libpq connection.
 *
 * While it connects libpq reads password, service and certificate files and hashes the password, so
 * each of those steps runs on the network thread pool. Between them the loop waits for the
 * socket. */
#include "drivers/postgres/connection.h"

#include "drivers/postgres/query.h"
#include "net/io.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/tcp.h>
#include <openssl/ssl.h>
#include <unistd.h>

static ow_watch_callback on_ready;
static void close_connection(void *self);

static void update_interest(ow_pg_connection *connection) {
    ow_loop_set_interest(&connection->watch, (connection->paused ? 0 : OW_READABLE) |
                                                 (connection->write_blocked ? OW_WRITABLE : 0));
}

static void close_socket(ow_pg_connection *connection) {
    if (connection->watch.fd >= 0)
        close(connection->watch.fd);
    connection->watch.fd = -1;
}

/* Reports the first line of libpq's message; the rest is advice. */
static void report_ended(ow_pg_connection *connection, ow_status status) {
    const char *message =
        status == OW_NO_MEMORY ? ow_status_message(status) : PQerrorMessage(connection->pg);
    bool is_default_tls =
        !connection->is_open &&
        ow_pg_target_has_default_tls(connection->target, connection->host_index) &&
        (strstr(message, "SSL") || strstr(message, "certificate"));
    char reason[512];
    (void)snprintf(
        reason, sizeof reason, "%.*s%s", (int)OW_MIN(strcspn(message, "\n"), 300), message,
        is_default_tls ? "; the URL has no sslmode, so verify-full applies: give the CA in "
                         "sslrootcert, or set sslmode=disable for a network that you trust"
                       : "");
    ow_loop_set_interest(&connection->watch, 0);
    ow_transport_notify_ended(connection, status,
                              *reason ? reason : "the server closed the connection");
}

OW_COLD static void report_watch_failure(ow_pg_connection *connection) {
    char reason[128];
    (void)snprintf(reason, sizeof reason, "cannot duplicate or poll the socket: %s",
                   ow_errno_get_message(errno));
    ow_transport_notify_ended(connection, OW_BUSY, reason);
}

static void on_submit_failed(ow_timer *timer) {
    ow_transport_notify_ended(OW_CONTAINER_OF(timer, ow_pg_connection, timer), OW_BUSY,
                              "cannot start a thread in the network thread pool");
}

OW_COLD static void on_connect_timeout(ow_timer *timer) {
    ow_pg_connection *connection = OW_CONTAINER_OF(timer, ow_pg_connection, timer);
    long long timeout_ms = connection->target->connect_ms;
    char reason[128];
    (void)snprintf(reason, sizeof reason, "timed out after %lld ms (connect_timeout=%lld)",
                   timeout_ms, timeout_ms / 1000);
    ow_transport_notify_ended(connection, OW_CONNECT_FAILED, reason);
}

bool ow_pg_is_out_of_memory(void) {
    return ow_errno_to_status(errno, OW_OK) == OW_NO_MEMORY;
}

static void run_first_step(ow_work_item *step) {
    ow_pg_connection *connection = OW_CONTAINER_OF(step, ow_pg_connection, step);
    errno = 0;
    connection->pg =
        ow_pg_target_connect(connection->target, connection->host_index, &connection->address);
    connection->start_error = PQstatus(connection->pg) == CONNECTION_BAD ? errno : 0;
    connection->poll_status =
        PQstatus(connection->pg) == CONNECTION_BAD ? PGRES_POLLING_FAILED : PGRES_POLLING_WRITING;
    PQsetNoticeReceiver(connection->pg, ow_pg_log_notice, NULL);
}

static void run_next_step(ow_work_item *step) {
    ow_pg_connection *connection = OW_CONTAINER_OF(step, ow_pg_connection, step);
    errno = 0;
    connection->poll_status = PQconnectPoll(connection->pg);
    if (ow_pg_is_out_of_memory()) {
        connection->start_error = errno;
        connection->poll_status = PGRES_POLLING_FAILED;
    }
}

static bool watch_socket(ow_pg_connection *connection) {
    int fd = fcntl(PQsocket(connection->pg), F_DUPFD_CLOEXEC, 0);
    unsigned events = connection->poll_status == PGRES_POLLING_WRITING ? OW_WRITABLE : OW_READABLE;
    return fd >= 0 && ow_loop_watch(&connection->watch, fd, events, on_ready);
}

static bool has_parameter(const PGconn *pg, const char *name, const char *prefix) {
    const char *value = PQparameterStatus(pg, name);
    return value && ow_cstr_starts_with(value, prefix);
}

static void finish_opening(ow_pg_connection *connection) {
    if (PQsetnonblocking(connection->pg, 1) != 0 || !PQenterPipelineMode(connection->pg)) {
        report_ended(connection, OW_CONNECT_FAILED);
        return;
    }
    ow_timer_stop(&connection->timer);
    connection->needs_formats = !has_parameter(connection->pg, "server_encoding", "UTF8") ||
                                !has_parameter(connection->pg, "DateStyle", "ISO");
    connection->is_open = true;
    update_interest(connection);
    ow_transport_notify_opened(connection);
}

static void on_step_done(ow_work_item *step) {
    ow_pg_connection *connection = OW_CONTAINER_OF(step, ow_pg_connection, step);
    connection->accepted = PQstatus(connection->pg) != CONNECTION_STARTED;
    if (connection->close_pending)
        close_connection(connection);
    else if (connection->poll_status == PGRES_POLLING_FAILED)
        report_ended(connection, ow_errno_to_status(connection->start_error, OW_CONNECT_FAILED));
    else if (!watch_socket(connection))
        report_watch_failure(connection);
    else if (connection->poll_status == PGRES_POLLING_OK)
        finish_opening(connection);
}

static const ow_work_kind first_step_kind = {run_first_step, on_step_done};
static const ow_work_kind next_step_kind = {run_next_step, on_step_done};

/* The connection limit bounds the number of steps, so they bypass the thread pool's queue limit. */
static void begin_step(ow_pg_connection *connection, const ow_work_kind *kind) {
    ow_loop_unwatch(&connection->watch);
    close_socket(connection);
    if (!ow_work_submit(&connection->step, kind, &ow_current.loop->thread_pools->network, NULL,
                        true))
        ow_timer_start_after(&connection->timer, 0, on_submit_failed);
}

static void open_connection(void *self, const ow_address *address, void *target) {
    ow_pg_connection *connection = self;
    *connection = (ow_pg_connection){.watch.fd = -1,
                                     .target = target,
                                     .host_index = ow_transport_get_host_index(connection),
                                     .address = *address};
    ow_timer_start_after(&connection->timer, connection->target->connect_ms, on_connect_timeout);
    begin_step(connection, &first_step_kind);
}

/* libpq may leave part of a TLS record unread, which the poller cannot report. */
static bool consume_input(PGconn *pg) {
    const SSL *tls = PQsslStruct(pg, "OpenSSL");
    bool alive = PQconsumeInput(pg);
    while (alive && tls && SSL_pending(tls))
        alive = PQconsumeInput(pg);
    return alive;
}

/* Reads even after a socket error, since the server's last message may still be readable. */
static void on_ready(ow_watch *watch, unsigned events) {
    ow_pg_connection *connection = OW_CONTAINER_OF(watch, ow_pg_connection, watch);
    (void)events;
    if (!connection->is_open) {
        begin_step(connection, &next_step_kind);
        return;
    }
    ow_lease *lease = ow_transport_get_lease(connection);
    errno = 0;
    /* A server sends data on an idle connection only before closing it. */
    if (!lease || !consume_input(connection->pg) || !ow_pg_connection_flush(connection))
        report_ended(connection, OW_DISCONNECTED);
    else if (ow_pg_is_out_of_memory())
        report_ended(connection, OW_NO_MEMORY);
    else
        lease->events->on_data(lease, (ow_str){0});
}

bool ow_pg_connection_flush(ow_pg_connection *connection) {
    int flush_result = PQflush(connection->pg);
    connection->write_blocked = flush_result > 0;
    update_interest(connection);
    return flush_result >= 0;
}

uint64_t ow_pg_connection_get_received_bytes(const ow_pg_connection *connection) {
    struct tcp_info info = {0};
    (void)getsockopt(connection->watch.fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
    return info.tcpi_bytes_received;
}

void ow_pg_connection_set_paused(ow_pg_connection *connection, bool paused) {
    connection->paused = paused;
    update_interest(connection);
}

static void free_connection(ow_pg_connection *connection) {
    PQfinish(connection->pg);
    close_socket(connection);
}

static void finish_closing(ow_loop_callback *callback) {
    ow_pg_connection *connection = OW_CONTAINER_OF(callback, ow_pg_connection, close_callback);
    if (!connection->is_detaching)
        free_connection(connection);
    ow_transport_notify_closed(connection);
}

static void close_connection(void *self) {
    ow_pg_connection *connection = self;
    ow_timer_stop(&connection->timer);
    ow_loop_unwatch(&connection->watch);
    if (connection->step.is_pending && !ow_work_withdraw(&connection->step))
        connection->close_pending = true;
    else
        ow_loop_queue_internal(&connection->close_callback, finish_closing);
}

static void detach_connection(void *self) {
    ((ow_pg_connection *)self)->is_detaching = true;
    close_connection(self);
}

static bool attach_connection(void *self) {
    ow_pg_connection *connection = self;
    connection->is_detaching = false;
    if (!ow_loop_watch(&connection->watch, connection->watch.fd, OW_READABLE, on_ready)) {
        free_connection(connection);
        return false;
    }
    update_interest(connection);
    return true;
}

static bool is_connecting(const void *self) {
    return !((const ow_pg_connection *)self)->accepted;
}

const ow_transport ow_pg_transport = {.state_size = sizeof(ow_pg_connection),
                                      .open = open_connection,
                                      .is_connecting = is_connecting,
                                      .close = close_connection,
                                      .detach = detach_connection,
                                      .attach = attach_connection};
