/* A client's bytes on a real connection. However they are split into reads, the server sends the
 * same bytes; those are complete responses; and a handler sees only what HTTP allows. */
#include "async/loop.h"
#include "fuzz/site.h"
#include "http/h1.h"

#include <outwait/testing.h>
#include <sys/socket.h>

SEEDS(SEED("GET /echo/a%20b?c=d HTTP/1.1\r\nHost: a\r\nAccept:\t*/* \r\nEmpty:\r\n\r\n\r\n"
           "HEAD /echo/ HTTP/1.0\r\nConnection: keep-alive\r\n\r\nOPTIONS * HTTP/1.0\r\n\r\n"),
      SEED("POST /echo/ HTTP/1.1\r\nHost: a\r\nContent-Length: 5\r\nExpect: 100-continue\r\n\r\n"
           "helloPUT http://a/echo/ HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n"),
      SEED("POST /echo/ HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n"
           "3 ;a=\"b\"\r\nabc\r\nA\r\n0123456789\r\n0\r\nT: 1\r\n\r\nGET /slow HTTP/1.0\r\n\r\n"),
      SEED("GET /slow HTTP/1.1\r\nHost: a\r\nAccept-Encoding: br;q=0.5, gzip;q=1, *\r\n\r\n"
           "POST /none HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\n\r\nhi"
           "GET /go?to=/a%2fb HTTP/1.1\r\nHost: a\r\nConnection: upgrade\r\nUpgrade: x\r\n\r\n"),
      SEED("POST /echo/ HTTP/1.1\r\nHost: a:80\r\nOrigin: http://a\r\nCookie: a=b; c\r\n"
           "Content-Type: multipart/form-data; boundary=b\r\nContent-Length: 61\r\n\r\n"
           "--b\r\nContent-Disposition: form-data; name=a\r\n\r\nvalue\r\n--b--\r\n"));

/* An echoed body may also contain the header's name, so the value's format is checked. */
static void mask_dates(ow_buf *received) {
    enum { DATE_LENGTH = sizeof "Sun, 06 Nov 1994 08:49:37" - 1 };
    static const char name[] = "\r\nDate: ";
    char *end = received->data + received->len;
    for (char *cursor = received->data;
         (cursor = memmem(cursor, (size_t)(end - cursor), name, strlen(name)));)
        if (end - (cursor += strlen(name)) >= DATE_LENGTH + 6 &&
            memcmp(cursor + DATE_LENGTH, " GMT\r\n", 6) == 0)
            memset(cursor, '-', DATE_LENGTH);
}

static ow_str run_session(ow_app *app, ow_str input, bool split) {
    fuzz_peer client = site_connect(app);
    bool open = peer_send(&client, input, split);
    /* Shutting down the write side while a request waits would count as a disconnect. */
    for (size_t before = SIZE_MAX; open && before != client.received.len;) {
        before = client.received.len;
        open = peer_receive(&client, 10 * SLOW_MS);
    }
    shutdown(client.fd, SHUT_WR);
    REQUIRE(!peer_receive(&client, 10 * SLOW_MS));
    if (client.received.len)
        mask_dates(&client.received);
    return peer_close(&client);
}

static void require_complete_responses(ow_str received) {
    while (received.len) {
        ow_h1_reader reader = {0};
        ow_str part;
        ow_message response;
        ow_message_framing framing;
        REQUIRE(ow_h1_read_head(&reader, HTTP_RESPONSE, SIZE_MAX, &received, &part) == OW_H1_DONE);
        REQUIRE(ow_h1_parse_head(&reader, part, false, ow_current.scope->arena, &response,
                                 &framing) == OW_H1_DONE);
        REQUIRE(ow_h1_read_body(&reader, &received, &part) == OW_H1_DONE);
        REQUIRE(response.status != 500 && (framing.keep_alive || !received.len));
    }
}

typedef struct {
    ow_app *app;
    ow_str input;
} fuzz_case;

static ow_status compare_results(void *arg) {
    const fuzz_case *self = arg;
    ow_str unsplit = run_session(self->app, self->input, false);
    REQUIRE_SAME(unsplit, run_session(self->app, self->input, true));
    if (!fuzz_contains(self->input, "HEAD")) /* its response cannot be parsed without the request */
        require_complete_responses(unsplit);
    return OW_OK;
}

void fuzz(ow_str input, ow_arena *) {
    if (fuzz_contains(input, "PRI * HTTP/2"))
        return;
    ow_app *app = site_new();
    REQUIRE(ow_test_run(app, compare_results, &(fuzz_case){app, input}) == OW_OK);
}
