/* Sends each request when it is due, and records how it ended.
 *
 * A connection carries one request at a time, or is idle. Only its own event closes it while a
 * batch of events is being handled, so no later event in the batch names a freed one. */
#include "openloop.h"

#include <errno.h>
#include <llhttp.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

enum {
    /* A closed connection holds its port for a minute. Each loopback address has its own ports. */
    SOURCE_ADDRESSES = 250,
    /* Responses are read between batches, even when sending is behind. */
    SEND_BATCH = 64,
    EVENT_BATCH = 1024,
};

typedef struct connection {
    int fd;
    request *request; /* NULL while idle */
    llhttp_t parser;
    LIST_ENTRY(connection) link; /* among the idle */
} connection;

static struct {
    const plan *load;
    int64_t start;
    int epoll;
    char message[4096];
    size_t message_length;
    llhttp_settings_t parsing;
    LIST_HEAD(, connection) idle; /* the last used comes first, as in most clients' pools */
    size_t open, opened;
} self;

static volatile sig_atomic_t interrupted;

static void on_interrupt(int) {
    interrupted = true;
}

static int64_t read_clock(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * SECOND + time.tv_nsec - self.start;
}

static void record_outcome(request *req, outcome result) {
    req->ended = read_clock();
    bool late = req->ended - req->due > self.load->timeout;
    req->outcome = late && result != UNSENT ? TIMED_OUT : result;
    req->connection = NULL;
}

static void close_connection(connection *conn) {
    close(conn->fd);
    free(conn);
    self.open--;
}

static void drop_idle(connection *conn) {
    LIST_REMOVE(conn, link);
    close_connection(conn);
}

static void finish_request(connection *conn, outcome result, bool keep) {
    record_outcome(conn->request, result);
    conn->request = NULL;
    if (keep)
        LIST_INSERT_HEAD(&self.idle, conn, link);
    else
        close_connection(conn);
}

static void watch_connection(connection *conn, int operation, uint32_t events) {
    struct epoll_event event = {.events = events, .data.ptr = conn};
    require(epoll_ctl(self.epoll, operation, conn->fd, &event) == 0, "watch a connection");
}

static struct sockaddr_in make_loopback_address(size_t offset, uint16_t port) {
    return (struct sockaddr_in){.sin_family = AF_INET,
                                .sin_addr.s_addr = htonl(INADDR_LOOPBACK + (uint32_t)offset),
                                .sin_port = htons(port)};
}

/* Returns NULL if connections, descriptors or ports have run out. */
static connection *open_connection(void) {
    if (self.open == self.load->max_connections)
        return NULL;
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return NULL;
    struct sockaddr_in from = make_loopback_address(self.opened++ % SOURCE_ADDRESSES, 0);
    struct sockaddr_in to = make_loopback_address(0, self.load->port);
    if (setsockopt(fd, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, &(int){1}, sizeof(int)) ||
        bind(fd, (struct sockaddr *)&from, sizeof from) ||
        (connect(fd, (struct sockaddr *)&to, sizeof to) && errno != EINPROGRESS)) {
        close(fd);
        return NULL;
    }
    connection *conn = allocate(1, sizeof *conn);
    conn->fd = fd;
    self.open++;
    watch_connection(conn, EPOLL_CTL_ADD, EPOLLIN);
    return conn;
}

/* The socket's buffer is empty, so it takes the whole message, unless it is still connecting. */
static void send_request(connection *conn) {
    ssize_t count = send(conn->fd, self.message, self.message_length, MSG_NOSIGNAL);
    if (count < 0 && errno == EAGAIN)
        watch_connection(conn, EPOLL_CTL_MOD, EPOLLOUT);
    else if (count != (ssize_t)self.message_length)
        finish_request(conn, count < 0 && errno == ECONNREFUSED ? REFUSED : FAILED, false);
}

static void start_request(request *req) {
    req->sent = read_clock();
    connection *conn = LIST_FIRST(&self.idle);
    if (conn)
        LIST_REMOVE(conn, link);
    else
        conn = open_connection();
    if (!conn) {
        record_outcome(req, UNSENT);
        return;
    }
    conn->request = req;
    req->connection = conn;
    llhttp_init(&conn->parser, HTTP_RESPONSE, &self.parsing);
    send_request(conn);
}

/* Stops the parser while it still holds the response's status and flags. */
static int pause_at_end(llhttp_t *) {
    return HPE_PAUSED;
}

static void receive_response(connection *conn) {
    static char space[65536];
    ssize_t count = recv(conn->fd, space, sizeof space, 0);
    if (count < 0) {
        if (errno != EAGAIN)
            finish_request(conn, FAILED, false);
        return;
    }
    llhttp_t *parser = &conn->parser;
    llhttp_errno_t state =
        count ? llhttp_execute(parser, space, (size_t)count) : llhttp_finish(parser);
    if (state == HPE_PAUSED) {
        int status = parser->status_code;
        outcome unexpected = status == 503 ? SHED : FAILED;
        finish_request(conn, status == 200 ? USEFUL : unexpected,
                       !self.load->reconnects && llhttp_should_keep_alive(parser));
    } else if (state != HPE_OK || count == 0) {
        finish_request(conn, FAILED, false);
    }
}

static void handle_events(int64_t until) {
    static struct epoll_event events[EVENT_BATCH];
    int64_t left = until - read_clock();
    struct timespec wait = {0};
    if (left > 0)
        wait = (struct timespec){.tv_sec = left / SECOND, .tv_nsec = left % SECOND};
    int count = epoll_pwait2(self.epoll, events, EVENT_BATCH, &wait, NULL);
    require(count >= 0 || errno == EINTR, "wait for events; that needs Linux 5.11");
    for (int i = 0; i < count; i++) {
        connection *conn = events[i].data.ptr;
        if (!conn->request) {
            drop_idle(conn);
        } else if (events[i].events & EPOLLOUT) {
            watch_connection(conn, EPOLL_CTL_MOD, EPOLLIN);
            send_request(conn);
        } else {
            receive_response(conn);
        }
    }
}

/* Returns the first request from `oldest` that is still in flight, or else `next`. */
static request *time_out_requests(request *oldest, const request *next) {
    for (; oldest < next; oldest++) {
        if (!oldest->connection)
            continue;
        if (read_clock() < oldest->due + self.load->timeout)
            break;
        finish_request(oldest->connection, TIMED_OUT, false);
    }
    return oldest;
}

static void prepare_run(const plan *load) {
    self.load = load;
    self.epoll = epoll_create1(0);
    require(self.epoll >= 0, "create an epoll descriptor");
    self.parsing.on_message_complete = pause_at_end;
    self.message_length = (size_t)snprintf(
        self.message, sizeof self.message, "GET %s HTTP/1.1\r\nHost: 127.0.0.1\r\n%s\r\n",
        load->path, load->reconnects ? "Connection: close\r\n" : "");
    require(self.message_length < sizeof self.message, "send a request of 4 KiB or more");
    signal(SIGINT, on_interrupt);
    self.start = read_clock();
}

int64_t run_plan(const plan *load) {
    prepare_run(load);
    request *oldest = load->requests, *next = oldest, *end = oldest + load->count;
    while (oldest < end) {
        int64_t next_due = next < end ? next->due : INT64_MAX;
        int64_t next_timeout = oldest->due + load->timeout;
        handle_events(next_due < next_timeout ? next_due : next_timeout);
        for (int i = 0; i < SEND_BATCH && next < end && next->due <= read_clock(); i++)
            start_request(next++);
        oldest = time_out_requests(oldest, next);
        if (interrupted)
            end = next;
    }
    for (connection *conn = LIST_FIRST(&self.idle), *after; conn; conn = after) {
        after = LIST_NEXT(conn, link);
        close_connection(conn);
    }
    close(self.epoll);
    return self.start;
}
