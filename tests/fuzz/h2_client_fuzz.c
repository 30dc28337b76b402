/* An HTTP/2 upstream's response frames. The client sends well-formed frames; each response is
 * valid; and once the upstream disconnects, every call settles and releases its pool slot. */
/* wrap: connect */
#include "fuzz/frames.h"
#include "fuzz/script.h"
#include "testing/internal.h"

#include <errno.h>
#include <nghttp2/nghttp2.h>
#include <outwait/task.h>
#include <unistd.h>

#define GET ACTION("c", "\0")
#define POST ACTION("c", "\1") /* its body exceeds the initial window */
#define HEAD ACTION("c", "\2")
#define STREAM ACTION("c", "\3")
#define CANCEL(make_call) ACTION("x", make_call)
#define DISCONNECT ACTION("h", "\0")
#define CONNECTION_SETUP(pairs) WAIT("\1") HANDSHAKE(pairs) WAIT("\1")
#define OK "\210"
#define STATUS(digits) "\10\3" digits
#define GZIP "\17\13\4gzip"

/* clang-format off */
SEEDS(
    /* Interim responses, bodies, padding and trailers. */
    SEED(GET HEAD GET CONNECTION_SETUP("") HEADERS(END_HEADERS, "\1", STATUS("103"))
         HEADERS(NO_FLAGS, "\1", OK) CONTINUATION(END_HEADERS, "\1", LENGTH("\0015"))
         DATA(NO_FLAGS, "\1", "he") DATA("\10", "\1", "\2llo\0\0") HEADERS(END_BOTH, "\1", TRAILER)
         HEADERS(END_BOTH, "\3", OK LENGTH("\0019")) HEADERS(END_HEADERS, "\5", OK GZIP)
         DATA(END_STREAM, "\5", "\37\213\10\0\0\0\0\0\2\3\313\310\4\0\254\52\223\330\2\0\0\0")),
    /* One request body waits for window updates; another gets a response before it is sent. */
    SEED(POST POST CONNECTION_SETUP(INITIAL_WINDOW("\0\0\0\7")) WINDOW("\1", LARGE_WINDOW)
         WAIT("\1") WINDOW("\0", LARGE_WINDOW) WAIT("\1") HEADERS(END_BOTH, "\1", OK)
         HEADERS(END_BOTH, "\3", STATUS("413")) RESET("\3", "\0")),
    /* Long responses: one is read slowly, and one exceeds MAX_RESPONSE_SIZE. */
    SEED(STREAM GET CONNECTION_SETUP("") HEADERS(END_HEADERS, "\1", OK)
         HEADERS(END_HEADERS, "\3", OK) REPEAT("\4") EXTEND_PAYLOAD("\360") DATA(NO_FLAGS, "\1", "")
         WAIT("\4") REPEAT("\3") EXTEND_PAYLOAD("\360") DATA(NO_FLAGS, "\3", "")
         DATA(END_STREAM, "\1", "end")),
    /* Refused streams, resets, retries and a redirect. */
    SEED(GET GET CONNECTION_SETUP(MAX_STREAMS("\2")) RESET("\1", "\7") WAIT("\1") RESET("\3", "\2")
         HEADERS(END_BOTH, "\5", STATUS("503")) WAIT("\20")
         HEADERS(END_BOTH, "\7", STATUS("307") "\17\37\2/b") WAIT("\1") RESET("\11", "\15")),
    /* A GOAWAY moves the later calls to a new connection. */
    SEED(GET POST STREAM CONNECTION_SETUP("") HEADERS(END_HEADERS, "\1", OK) GOAWAY("\1", "\0")
         DATA(END_STREAM, "\1", "a") CONNECTION_SETUP("") GOAWAY("\0", "\13")
         CONNECTION_SETUP(MAX_STREAMS("\1")) HEADERS(END_BOTH, "\1", OK)
         CONNECTION_SETUP(MAX_STREAMS("\0")) WAIT("\170")),
    /* A reused connection is lost, and its call is retried. */
    SEED(GET CONNECTION_SETUP("") HEADERS(END_BOTH, "\1", OK) WAIT("\1") GET STREAM WAIT("\1")
         HEADERS(END_HEADERS, "\5", OK LENGTH("\0012")) DATA(NO_FLAGS, "\5", "a") WAIT("\1")
         DISCONNECT CONNECTION_SETUP("") HEADERS(END_BOTH, "\1", "\211")),
    /* Cancellations on an idle connection, which is sent a PING. */
    SEED(GET POST STREAM CONNECTION_SETUP("") WAIT("\50") CANCEL("\0") WAIT("\1") PING("\1")
         HEADERS(END_BOTH, "\1", OK) HEADERS(END_HEADERS, "\5", OK) WAIT("\50") CANCEL("\2")
         WAIT("\120")),
    /* A head that inflates past its limit, and a flood from a server that does not read. */
    SEED(GET POST CONNECTION_SETUP("") EXTEND_PAYLOAD("\76")
         HEADERS(NO_FLAGS, "\1", OK "\100\1a\177\201\36") REPEAT("\2")
         CONTINUATION(NO_FLAGS, "\1", "\276\276\276\276\276") CONTINUATION(END_HEADERS, "\1", "")
         TOGGLE_READING REPEAT("\106") PING(NO_FLAGS)),
    /* A PUSH_PROMISE, although the client disabled push. */
    SEED(GET CONNECTION_SETUP("") RAW("\0\0\4\5\4\0\0\0\1\0\0\0\2")));
/* clang-format on */

enum {
    MAX_RESPONSE_SIZE = 100000,
    BODY_SIZE = 70000,
    MAX_CALLS = 8,
    MAX_PEERS = 16,
    SETTLE_TIMEOUT_MS = 20000
};

static ow_upstream *upstream;

static struct run_state {
    ow_future *calls[MAX_CALLS];
    fuzz_peer peers[MAX_PEERS];
    size_t call_count, peer_count;
    fuzz_peer *latest_peer;
    bool refuses_connections;
} run_state;

int __wrap_connect(int fd, const struct sockaddr *address, socklen_t size);

int __wrap_connect(int fd, const struct sockaddr *, socklen_t) {
    errno = ECONNREFUSED;
    if (run_state.refuses_connections || run_state.peer_count == MAX_PEERS)
        return -1;
    int end = peer_open(run_state.latest_peer = &run_state.peers[run_state.peer_count++]);
    REQUIRE(dup2(end, fd) == fd);
    return close(end);
}

static ow_status make_call(void *arg) {
    static const char *const methods[] = {"GET", "POST", "HEAD", "GET"};
    static const char body[BODY_SIZE];
    size_t kind = *(uint8_t *)arg % OW_ARRAY_SIZE(methods);
    bool is_post = kind == 1, has_body = kind != 2, is_streamed = kind == 3;
    ow_future *response =
        ow_call(upstream, "/a", .method = methods[kind], .stream = is_streamed,
                .body = is_post ? (ow_str){body, BODY_SIZE} : (ow_str){0}, .redirects = 1);
    OW_TRY(ow_await(response));
    fuzz_require_valid_headers(ow_result_headers(response));
    int64_t size = 0, content_length;
    ow_str chunk;
    do {
        OW_TRY(ow_read_reply(response, &chunk));
        OW_TRY(ow_sleep(1));
        size += (int64_t)chunk.len;
    } while (chunk.len);
    REQUIRE(has_body ? is_streamed || size <= MAX_RESPONSE_SIZE : !size);
    const char *length = ow_result_header(response, "Content-Length");
    if (length && size && !ow_result_header(response, "Content-Encoding"))
        REQUIRE(ow_str_to_int(ow_str_of(length), &content_length) && content_length == size);
    return OW_OK;
}

static void run_action(char kind, uint8_t n) {
    if (kind == 'c' && run_state.call_count < MAX_CALLS)
        run_state.calls[run_state.call_count++] = ow_spawn(make_call, &n);
    else if (kind == 'x' && n < run_state.call_count)
        ow_cancel(run_state.calls[n]);
    else if (kind == 'h')
        shutdown(run_state.latest_peer->fd, SHUT_WR);
}

static void disconnect_peer(fuzz_peer *server) {
    server->is_read_paused = false;
    (void)peer_receive(server, 1);
    shutdown(server->fd, SHUT_WR);
    REQUIRE(!peer_receive(server, 1));
    ow_str received = peer_close(server), preface = OW_STR(NGHTTP2_CLIENT_MAGIC);
    if (!received.len)
        return;
    REQUIRE(received.len >= preface.len && !memcmp(received.data, preface.data, preface.len));
    frames_check(ow_str_skip(received, preface.len), server->was_buffer_full);
}

static ow_status run_session(void *script) {
    fuzz_peer no_peer = {-1};
    run_state = (struct run_state){.latest_peer = &no_peer};
    upstream->options.transport = NULL;
    upstream->options.max_response_size = MAX_RESPONSE_SIZE;
    script_run(*(ow_str *)script, &run_state.latest_peer, run_action);
    run_state.refuses_connections = true;
    for (size_t i = 0; i < run_state.peer_count; i++)
        disconnect_peer(&run_state.peers[i]);
    OW_TRY(ow_sleep(SETTLE_TIMEOUT_MS));
    for (size_t i = 0; i < run_state.call_count; i++)
        REQUIRE(ow_settled(run_state.calls[i]));
    ow_upstream_counts counts = ow_upstream_count(upstream);
    REQUIRE(!counts.connections && !counts.in_flight && !counts.waiting);
    return OW_OK;
}

void fuzz(ow_str input, ow_arena *) {
    ow_app *app = ow_app_new(0, NULL);
    ow_app_default(app, "log.level", "error");
    ow_app_default(app, "upstream.peer.url", "http://127.0.0.1:9");
    ow_app_default(app, "upstream.peer.protocol", "http2");
    ow_app_default(app, "upstream.peer.limit", "4");
    upstream = ow_app_upstream(app, "peer");
    REQUIRE(ow_test_run(app, run_session, &input) == OW_OK);
}
