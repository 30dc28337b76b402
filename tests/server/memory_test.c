/* A connection's memory use and lingering close, on a socket pair and virtual time. */
#include "app/app.h"
#include "base/memory/block.h"
#include "server/h1/connection.h"
#include "support/task_check.h"

#include <outwait/response.h>
#include <outwait/testing.h>
#include <unistd.h>

enum { KB = 1024, BODY_SIZE = 600 * KB, SCRATCH_SIZE = 4000 * KB, WRITE_TIMEOUT_MS = 30000 };

static ow_app *app;
static char body[BODY_SIZE], received[BODY_SIZE + KB];
static int client_fd;

static size_t get_used_bytes(void) {
    ow_blocks_clear_cache();
    return ow_blocks_get_allocated_bytes();
}

static ow_status allocate_and_respond(ow_request *req) {
    return ow_alloc(SCRATCH_SIZE, 1) ? ow_send_bytes(req, ((ow_str){body, BODY_SIZE}))
                                     : OW_NO_MEMORY;
}

static ow_status check_memory_usage(ow_request *req) {
    CHECK(get_used_bytes() < BODY_SIZE + BODY_SIZE / 4);
    return ow_send_status(req, 204);
}

static void run_connection_test(ow_task_fn *test) {
    for (size_t i = 0; i < BODY_SIZE; i++)
        body[i] = (char)(i % 251);
    app = ow_test_app();
    ow_route(app, "GET /allocate", allocate_and_respond);
    ow_route(app, "PUT /measure", check_memory_usage);
    assert_outcome(ow_test_run(app, test, NULL), OW_OK);
    close(client_fd);
}

#define CONNECTION_TEST(name) TEST_IN_TASK(name, run_connection_test(name##_task))

static void connect_and_send(const char *head) {
    int fds[2];
    CHECK_INT(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, fds), 0);
    client_fd = fds[0];
    CHECK_INT(setsockopt(fds[1], SOL_SOCKET, SO_SNDBUF, &(int){16 * KB}, sizeof(int)), 0);
    CHECK(ow_server_listen(&app->server, -1, &ow_current.loop, 1));
    CHECK(ow_connection_new(app->server.loops, fds[1], &(ow_address){.any.sa_family = AF_INET}));
    CHECK_INT(write(client_fd, head, strlen(head)), strlen(head));
}

/* Reads into `received` until no more data is available. Returns the byte count. */
static size_t read_available(void) {
    size_t len = 0;
    for (ssize_t count;
         !ow_sleep(1) && (count = read(client_fd, received + len, sizeof received - len)) > 0;)
        len += (size_t)count;
    return len;
}

static void stall_until_nearly_dropped(void) {
    connect_and_send("GET /allocate HTTP/1.1\r\nHost: a\r\n\r\n");
    CHECK_OK(ow_sleep(500));
    CHECK(get_used_bytes() > SCRATCH_SIZE);
    CHECK_OK(ow_sleep(WRITE_TIMEOUT_MS - 1000));
    CHECK_INT(app->server.loops->connection_count, 1);
}

CONNECTION_TEST(a_stalled_client_holds_only_what_it_has_yet_to_read) {
    stall_until_nearly_dropped();
    CHECK(get_used_bytes() < BODY_SIZE + BODY_SIZE / 4);
    size_t len = read_available();
    CHECK(len > BODY_SIZE && !memcmp(received + len - BODY_SIZE, body, BODY_SIZE));
}

CONNECTION_TEST(a_stalled_client_is_dropped_on_time) {
    stall_until_nearly_dropped();
    CHECK_OK(ow_sleep(1000));
    CHECK_INT(app->server.loops->connection_count, 0);
}

CONNECTION_TEST(a_body_of_known_length_has_little_memory_overhead) {
    connect_and_send(
        ow_format("PUT /measure HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\n", BODY_SIZE));
    for (size_t sent = 0; sent < BODY_SIZE; sent += KB) {
        CHECK_INT(write(client_fd, body + sent, KB), KB);
        CHECK_OK(ow_sleep(1));
    }
    CHECK(read_available() && !strncmp(received, "HTTP/1.1 204", 12));
}

static const char invalid_http1[] = "POST / HTTP/9.9\r\n\r\n";
static const char invalid_http2[] = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\nnot a SETTINGS frame";

/* Returns whether the server still has the connection. */
static bool is_lingering_after(const char *input, int64_t send_ms, int64_t idle_ms) {
    connect_and_send(input);
    for (int64_t ms = 0; ms < send_ms; ms += 1000) {
        CHECK_OK(ow_sleep(1000));
        (void)send(client_fd, "more", 4, MSG_NOSIGNAL);
    }
    CHECK_OK(ow_sleep(idle_ms));
    return app->server.loops->connection_count > 0;
}

CONNECTION_TEST(http1_lingers_while_input_arrives_up_to_the_limit) {
    CHECK(is_lingering_after(invalid_http1, 28000, 1000));
    CHECK_OK(ow_sleep(1100));
    CHECK_INT(app->server.loops->connection_count, 0);
}

CONNECTION_TEST(http1_stops_lingering_when_input_stops) {
    CHECK(!is_lingering_after(invalid_http1, 5000, 4100));
}

CONNECTION_TEST(http1_stops_lingering_at_the_limit) {
    CHECK(!is_lingering_after(invalid_http1, 31000, 0));
}

CONNECTION_TEST(http2_lingers_while_input_arrives_up_to_the_limit) {
    CHECK(is_lingering_after(invalid_http2, 28000, 1000));
    CHECK_OK(ow_sleep(1100));
    CHECK_INT(app->server.loops->connection_count, 0);
}

CONNECTION_TEST(http2_stops_lingering_when_input_stops) {
    CHECK(!is_lingering_after(invalid_http2, 5000, 4100));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stalled_client_holds_only_what_it_has_yet_to_read),
        cmocka_unit_test(a_stalled_client_is_dropped_on_time),
        cmocka_unit_test(a_body_of_known_length_has_little_memory_overhead),
        cmocka_unit_test(http1_lingers_while_input_arrives_up_to_the_limit),
        cmocka_unit_test(http1_stops_lingering_when_input_stops),
        cmocka_unit_test(http1_stops_lingering_at_the_limit),
        cmocka_unit_test(http2_lingers_while_input_arrives_up_to_the_limit),
        cmocka_unit_test(http2_stops_lingering_when_input_stops),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
