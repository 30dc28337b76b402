/* An HTTP/2 client's frames on a real connection. The server's frames are well-formed; a handler
 * sees only what HTTP allows; and once the client stops sending, every exchange and the connection
 * end. */
#include "app/app.h"
#include "fuzz/frames.h"
#include "fuzz/script.h"
#include "fuzz/site.h"

#include <nghttp2/nghttp2.h>
#include <outwait/stream.h>
#include <outwait/testing.h>

#define GET(path) "\202\206\1\1a\4" path
#define POST(path) "\203\206\1\1a\4" path
#define EXPECT "\17\24\014100-continue"
#define STOP ACTION("s", "\0")

/* clang-format off */
SEEDS(
    /* Bodies, cookies, trailers and padding. */
    SEED(HANDSHAKE("") HEADERS(END_BOTH, "\1", GET("\13/echo/a?b=c") "\17\21\3a=b\17\21\3c=d")
         HEADERS(NO_FLAGS, "\3", POST("\6/echo/")) CONTINUATION(END_HEADERS, "\3", LENGTH("\0015"))
         DATA(NO_FLAGS, "\3", "he") DATA("\10", "\3", "\2llo\0\0") HEADERS(END_BOTH, "\3", TRAILER)
         HEADERS(END_BOTH, "\5", "\2\4HEAD\206\1\1a\4\5/slow\220") WAIT("\3") GOAWAY("\0", "\0")),
    /* Rejections: an oversized body and head, a late body, and a wrong Content-Length. */
    SEED(HANDSHAKE("") HEADERS(END_HEADERS, "\1", POST("\6/echo/") EXPECT) WAIT("\1")
         EXTEND_PAYLOAD("\4") DATA(END_STREAM, "\1", "")
         EXTEND_PAYLOAD("\21") HEADERS(END_BOTH, "\3", GET("\3/go") "\0\1a\177\301\7")
         HEADERS(END_HEADERS, "\5", POST("\6/echo/")) WAIT("\170")
         HEADERS(END_HEADERS, "\7", POST("\6/echo/") LENGTH("\0011")) DATA(END_STREAM, "\7", "ab")),
    /* Flow-control windows that are zero, are increased slightly, and stay exhausted. */
    SEED(HANDSHAKE(INITIAL_WINDOW("\0\0\0\0")) HEADERS(END_BOTH, "\1", GET("\6/large"))
         HEADERS(END_BOTH, "\3", GET("\7/pieces") "\0\10priority\3u=1") WAIT("\2")
         WINDOW("\1", "\0\0\0\7") WAIT("\2") WINDOW("\3", LARGE_WINDOW) WINDOW("\0", LARGE_WINDOW)
         WAIT("\4") SETTINGS(INITIAL_WINDOW("\0\0\1\0")) WAIT("\310")),
    /* A client that stops reading. */
    SEED(HANDSHAKE(INITIAL_WINDOW(LARGE_WINDOW)) WINDOW("\0", LARGE_WINDOW) TOGGLE_READING
         HEADERS(END_BOTH, "\1", GET("\6/large")) HEADERS(END_BOTH, "\3", GET("\6/large"))
         HEADERS(END_BOTH, "\5", GET("\7/pieces")) HEADERS(END_BOTH, "\7", GET("\6/large"))
         WAIT("\20") RESET("\3", "\10") TOGGLE_READING WAIT("\2") PING(NO_FLAGS)),
    /* A body that is read slowly, up to its window, and sent back. */
    SEED(HANDSHAKE("") HEADERS(END_HEADERS, "\1", POST("\6/relay") EXPECT) WAIT("\1")
         REPEAT("\4") EXTEND_PAYLOAD("\360") DATA(NO_FLAGS, "\1", "") WAIT("\4")
         WINDOW("\0", LARGE_WINDOW) WINDOW("\1", LARGE_WINDOW) WAIT("\10")
         DATA(NO_FLAGS, "\1", "end") HEADERS(END_BOTH, "\1", TRAILER)
         HEADERS(END_HEADERS, "\3", POST("\6/relay")) DATA(NO_FLAGS, "\3", "a") WAIT("\2")
         RESET("\3", "\10")),
    /* Resets, and more streams than are allowed. */
    SEED(SETTINGS("") HEADERS(END_BOTH, "\1", GET("\5/slow")) WAIT("\0") RESET("\1", "\10")
         HEADERS(END_BOTH, "\3", GET("\5/slow")) HEADERS(END_BOTH, "\5", GET("\5/slow"))
         HEADERS(END_HEADERS, "\7", GET("\5/slow")) HEADERS(END_BOTH, "\11", GET("\12/pieces?no"))
         HEADERS(END_BOTH, "\13", GET("\5/slow")) WAIT("\4") RESET("\7", "\0")),
    /* Floods: one that gets a GOAWAY, and one that goes on past it. */
    SEED(HANDSHAKE("") HEADERS(END_HEADERS, "\1", POST("\6/echo/")) REPEAT("\41")
         DATA(NO_FLAGS, "\1", "") WAIT("\1") HEADERS(END_BOTH, "\3", GET("\3/go")) REPEAT("\41")
         WINDOW("\0", "\0\0\0\1")),
    /* A new stream and a protocol error, while the GOAWAY for a flood waits to be sent. */
    SEED(HANDSHAKE("") REPEAT("\41") WINDOW("\0", "\0\0\0\1") HEADERS(END_BOTH, "\1", GET("\3/go"))
         DATA(NO_FLAGS, "\0", "")),
    /* A drain, with streams before, between and after its two GOAWAYs. */
    SEED(HANDSHAKE("") HEADERS(END_HEADERS, "\1", POST("\6/echo/")) WAIT("\1") STOP WAIT("\1")
         HEADERS(END_BOTH, "\3", GET("\5/slow")) PING("\1") HEADERS(END_BOTH, "\5", GET("\3/go"))
         WAIT("\1") DATA(END_STREAM, "\1", "a")),
    /* A head that never ends. */
    SEED(HANDSHAKE("") HEADERS(END_BOTH, "\1", GET("\11/go?to=/a"))
         RAW("\0\0\40\1\5\0\0\0\3\202")));
/* clang-format on */

enum { LARGE_BODY_SIZE = 100000, CHUNK_COUNT = 5, MAX_TIMEOUT_MS = 100000, MAX_IDLE_WAITS = 20 };

static ow_app *app;
static size_t running_count;

static ow_status send_large_body(ow_request *req) {
    return ow_send_text(req, ow_format("%*s", LARGE_BODY_SIZE, ""));
}

static ow_status send_chunks(ow_request *req) {
    OW_TRY(ow_start_stream(req));
    for (int i = 0; i < CHUNK_COUNT; i++)
        OW_TRY(ow_write(req, ow_format("%*s", LARGE_BODY_SIZE / CHUNK_COUNT, "")));
    return ow_query(req, "no") ? OW_CANCELLED : OW_OK;
}

static ow_status relay_body(ow_request *req) {
    OW_TRY(ow_start_stream(req));
    for (ow_str chunk;;) {
        OW_TRY(ow_read(req, &chunk));
        if (!chunk.len)
            return OW_OK;
        OW_TRY(ow_write(req, chunk));
        OW_TRY(ow_sleep(SLOW_MS));
    }
}

static void decrement_running(void *) {
    running_count--;
}

static ow_status increment_running(ow_request *, void *) {
    running_count++;
    return ow_defer(decrement_running, NULL);
}

static void run_action(char kind, uint8_t n) {
    if (kind == 's')
        ow_server_drain(&app->server, n == 1);
}

static ow_status run_session(void *script) {
    fuzz_peer client = site_connect(app);
    REQUIRE(peer_send(&client, OW_STR(NGHTTP2_CLIENT_MAGIC), !fuzz_random_below(4)));
    script_run(*(ow_str *)script, &(fuzz_peer *){&client}, run_action);
    for (int wait_count = 0; app->server.loops->connection_count || running_count; wait_count++) {
        REQUIRE(wait_count < MAX_IDLE_WAITS);
        (void)peer_receive(&client, wait_count < MAX_IDLE_WAITS / 2 ? SLOW_MS : MAX_TIMEOUT_MS);
    }
    client.is_read_paused = false;
    REQUIRE(!peer_receive(&client, 0));
    frames_check(peer_close(&client), client.was_buffer_full);
    return OW_OK;
}

void fuzz(ow_str input, ow_arena *) {
    static const ow_filter counting_filter = {.action_before = increment_running};
    app = site_new();
    ow_app_default(app, "server.max_streams", "4");
    ow_use(app, &counting_filter);
    ow_route(app, "GET /large", send_large_body);
    ow_route(app, "GET /pieces", send_chunks);
    ow_route(app, "POST /relay", relay_body, .stream_body = true);
    REQUIRE(ow_test_run(app, run_session, &input) == OW_OK);
}
