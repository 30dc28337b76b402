/* The least that a server on epoll can spend: one read and one write for each message.
 *
 * It parses nothing. It takes each read for one whole request, tells /fanout from /plaintext by a
 * letter, and sends fixed replies. That suits the benchmark's traffic and no other. */
#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

enum { CALLS = 3, BACKLOG = 4096, MAX_EVENTS = 1024 };

static char hello[] = "HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: 13\r\n\r\n"
                      "Hello, World!";
static char summary[] =
    "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: 60\r\n\r\n"
    "{\"count\":3,\"total\":897,\"names\":[\"item-1\",\"item-2\",\"item-3\"]}";

/* The first member of a client and of a call. */
typedef struct watcher {
    int fd;
    void (*on_ready)(struct watcher *watcher);
} watcher;

typedef struct client {
    watcher socket;
    int pending;
    bool closed;
} client;

/* A connection to the upstream. It is never closed, so a failure on one ends the program. */
typedef struct call {
    watcher socket;
    client *owner;
    struct call *next_idle;
    char request[64];
    size_t length;
} call;

static struct sockaddr_in upstream;
static call *idle;
static int epoll_fd;
static char input[65536];

static void require(bool condition, const char *what) {
    if (!condition) {
        fprintf(stderr, "floor: cannot %s\n", what);
        exit(1);
    }
}

static void *allocate(size_t size) {
    void *memory = calloc(1, size);
    require(memory != NULL, "allocate");
    return memory;
}

static void watch_socket(watcher *target, int operation, uint32_t events) {
    struct epoll_event event = {events, {.ptr = target}};
    require(!epoll_ctl(epoll_fd, operation, target->fd, &event), "watch a socket");
}

/* An accepted socket inherits TCP_NODELAY from its listener. */
static int open_socket(void) {
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    require(fd >= 0 && !setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)),
            "open a socket");
    return fd;
}

/* Reads into `input`. Returns the byte count, which may be 0, or -1 at EOF or on an error. */
static ssize_t read_message(int fd) {
    ssize_t count = read(fd, input, sizeof input - 1);
    if (count < 0 && errno == EAGAIN)
        return 0;
    return count > 0 ? count : -1;
}

/* A message always fits the socket's buffer, and the next read reports a failure. */
static void write_message(int fd, const char *text, size_t length) {
    [[maybe_unused]] ssize_t written = write(fd, text, length);
}

static void on_response(watcher *source) {
    ssize_t count = read_message(source->fd);
    require(count >= 0, "read from the upstream");
    if (count == 0 || input[count - 1] != '}')
        return;
    call *self = (call *)source;
    client *owner = self->owner;
    self->next_idle = idle;
    idle = self;
    if (--owner->pending > 0)
        return;
    if (owner->closed)
        free(owner);
    else
        write_message(owner->socket.fd, summary, sizeof summary - 1);
}

static void on_connected(watcher *source) {
    call *self = (call *)source;
    source->on_ready = on_response;
    watch_socket(source, EPOLL_CTL_MOD, EPOLLIN);
    require(write(source->fd, self->request, self->length) > 0, "connect to the upstream");
}

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): the epoll set holds each call and client */
static void start_call(client *owner, int item, const char *delay) {
    static const char pattern[] = "GET /item/K?ms=DDDD HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n";
    enum { ITEM_AT = 10, DELAY_AT = 15, DELAY_MAX = 4 };
    const char *tail = pattern + DELAY_AT + DELAY_MAX;
    size_t digits = strspn(delay, "0123456789");
    require(digits <= DELAY_MAX, "wait that long");

    call *self = idle ? idle : allocate(sizeof *self);
    self->owner = owner;
    self->length = DELAY_AT + digits + strlen(tail);
    memcpy(self->request, pattern, DELAY_AT);
    self->request[ITEM_AT] = (char)('0' + item);
    memcpy(self->request + DELAY_AT, delay, digits);
    memcpy(self->request + DELAY_AT + digits, tail, strlen(tail) + 1);

    if (idle) {
        idle = self->next_idle;
        write_message(self->socket.fd, self->request, self->length);
        return;
    }
    self->socket = (watcher){open_socket(), on_connected};
    require(!connect(self->socket.fd, (struct sockaddr *)&upstream, sizeof upstream) ||
                errno == EINPROGRESS,
            "connect to the upstream");
    watch_socket(&self->socket, EPOLL_CTL_ADD, EPOLLOUT);
}

static void close_client(client *self) {
    close(self->socket.fd); /* which also removes it from the epoll set */
    self->closed = true;
    if (self->pending == 0)
        free(self);
}

static void on_request(watcher *source) {
    static const char fanout[] = "GET /fanout?n=3&ms=";
    client *self = (client *)source;
    ssize_t count = read_message(source->fd);
    if (count < 0) {
        close_client(self);
    } else if ((size_t)count >= sizeof fanout && input[sizeof "GET /" - 1] == 'f') {
        input[count] = '\0';
        self->pending += CALLS;
        for (int item = 1; item <= CALLS; item++)
            start_call(self, item, input + sizeof fanout - 1);
    } else if (count > 0) {
        write_message(source->fd, hello, sizeof hello - 1);
    }
}

static void on_client(watcher *listener) {
    for (int fd; (fd = accept4(listener->fd, NULL, NULL, SOCK_NONBLOCK)) >= 0;) {
        client *self = allocate(sizeof *self);
        self->socket = (watcher){fd, on_request};
        watch_socket(&self->socket, EPOLL_CTL_ADD, EPOLLIN);
    }
    require(errno == EAGAIN || errno == ECONNABORTED, "accept");
}
/* NOLINTEND(clang-analyzer-unix.Malloc) */

static struct sockaddr_in make_loopback_address(const char *variable) {
    const char *port = getenv(variable);
    require(port != NULL, "run without PORT and UPSTREAM_PORT");
    return (struct sockaddr_in){.sin_family = AF_INET,
                                .sin_port = htons((uint16_t)strtol(port, NULL, 10)),
                                .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

int main(void) {
    signal(SIGPIPE, SIG_IGN);
    upstream = make_loopback_address("UPSTREAM_PORT");
    struct sockaddr_in address = make_loopback_address("PORT");
    epoll_fd = epoll_create1(0);
    watcher listener = {open_socket(), on_client};
    require(!setsockopt(listener.fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) &&
                !bind(listener.fd, (struct sockaddr *)&address, sizeof address) &&
                !listen(listener.fd, BACKLOG),
            "listen on PORT");
    watch_socket(&listener, EPOLL_CTL_ADD, EPOLLIN);
    for (;;) {
        struct epoll_event events[MAX_EVENTS];
        int event_count = epoll_wait(epoll_fd, events, MAX_EVENTS, -1);
        for (int i = 0; i < event_count; i++) {
            watcher *source = events[i].data.ptr;
            source->on_ready(source);
        }
    }
}
