/* TLS sessions over a pair of sockets. */
#include "base/check.h"
#include "net/stream.h"
#include "net/tls/session.h"
#include "runtime/threads.h"

#include <openssl/ssl.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

enum { KEY_UPDATES = 2500 }; /* over 64 KiB of them */

static SSL_CTX *context_new(void) {
    SSL_CTX *context = SSL_CTX_new(TLS_method());
    EVP_PKEY *key = EVP_EC_gen("P-256");
    X509 *certificate = X509_new();
    assert_true(ow_tls_configure(context) && X509_set_pubkey(certificate, key) &&
                X509_gmtime_adj(X509_getm_notBefore(certificate), 0) &&
                X509_gmtime_adj(X509_getm_notAfter(certificate), 60) &&
                X509_sign(certificate, key, EVP_sha256()) &&
                SSL_CTX_use_cert_and_key(context, certificate, key, NULL, 1));
    X509_free(certificate);
    EVP_PKEY_free(key);
    return context;
}

static void complete_handshake(SSL *client, SSL *server) {
    SSL_set_connect_state(client);
    SSL_set_accept_state(server);
    for (int flight = 0; flight < 2; flight++) {
        (void)ow_tls_handshake(client);
        (void)ow_tls_handshake(server);
    }
    assert_true(SSL_is_init_finished(client) && SSL_is_init_finished(server));
}

static void send_key_updates_and_a_byte(SSL *session, int fd) {
    BIO *memory_bio = BIO_new(BIO_s_mem());
    SSL_set0_wbio(session, memory_bio);
    for (int i = 0; i < KEY_UPDATES; i++)
        assert_true(SSL_key_update(session, SSL_KEY_UPDATE_NOT_REQUESTED) &&
                    SSL_do_handshake(session) == 1);
    assert_int_equal(SSL_write(session, "x", 1), 1);
    char *records = NULL;
    long len = BIO_get_mem_data(memory_bio, &records);
    assert_int_equal(send(fd, records, (size_t)len, 0), len);
}

static void records_that_carry_no_data_cannot_starve_the_loop(void **) {
    int fds[2], unread = 0;
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, fds), 0);
    SSL_CTX *context = context_new();
    SSL *client = ow_tls_new(context, fds[0]), *server = ow_tls_new(context, fds[1]);
    complete_handshake(client, server);
    send_key_updates_and_a_byte(client, fds[0]);

    char byte = 0;
    ow_io io = ow_tls_read(server, &byte, 1, false);
    assert_int_equal(io.result, OW_IO_WANTS_READ);
    while (io.result == OW_IO_WANTS_READ) {
        assert_true(ioctl(fds[1], FIONREAD, &unread) == 0 && unread > 0); /* so a poll reports it */
        io = ow_tls_read(server, &byte, 1, false);
    }
    assert_int_equal(byte, 'x');

    ow_tls_close(client, false);
    ow_tls_close(server, false);
    SSL_CTX_free(context);
    close(fds[0]);
    close(fds[1]);
}

static struct {
    ow_stream stream;
    SSL *client;
    int fds[2];
    ow_str rest; /* of the ticket */
    const char *failure;
} split;

static void read_partial_ticket_and_send_byte(ow_stream *stream) {
    assert_int_equal(ow_tls_read(stream->tls, &(char){0}, 1, false).result, OW_IO_WANTS_READ);
    ow_buf_add_char(ow_stream_get_output(stream), 'x');
}

static void send_the_rest_or_close(ow_stream *stream) {
    if (!ow_stream_get_unsent_size(stream))
        ow_stream_close(stream);
    else if (split.rest.len)
        split.rest.len -= (size_t)send(split.fds[1], split.rest.data, split.rest.len, 0);
}

static void record_failure(ow_stream *stream, ow_status, const char *reason) {
    split.failure = reason;
    ow_stream_close(stream);
}

static void stop_loop(ow_stream *) {
    ow_loop_stop(NULL);
}

static void start_stream(ow_loop_callback *) {
    static const ow_stream_events events = {.on_opened = read_partial_ticket_and_send_byte,
                                            .on_ended = record_failure,
                                            .on_flushed = send_the_rest_or_close,
                                            .on_closed = stop_loop};
    assert_true(ow_stream_start(&split.stream, &events, split.fds[0], split.client, true));
}

/* Returns a session ticket that spans several TLS records. */
static ow_str make_long_ticket(SSL *server) {
    static const char padding[2000];
    BIO *memory_bio = BIO_new(BIO_s_mem());
    SSL_set0_wbio(server, memory_bio);
    assert_true(SSL_SESSION_set1_ticket_appdata(SSL_get_session(server), padding, sizeof padding) &&
                SSL_set_max_send_fragment(server, 512) && SSL_new_session_ticket(server) &&
                SSL_do_handshake(server) == 1);
    char *records = NULL;
    size_t len = (size_t)BIO_get_mem_data(memory_bio, &records);
    return (ow_str){records, len};
}

static void a_write_waits_for_the_rest_of_a_ticket(void **) {
    enum { FIRST_PART = 1000 };
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, split.fds), 0);
    SSL_CTX *context = context_new();
    SSL *server = ow_tls_new(context, split.fds[1]);
    split.client = ow_tls_new(context, split.fds[0]);
    complete_handshake(split.client, server);
    ow_str ticket = make_long_ticket(server);
    split.rest = ow_str_skip(ticket, FIRST_PART);

    assert_int_equal(send(split.fds[1], ticket.data, FIRST_PART, 0), FIRST_PART);
    ow_loop *loop = ow_loop_new(0, NULL, false);
    ow_loop_post(loop, &(ow_loop_callback){0}, start_stream);
    ow_loop_run(loop);
    ow_loop_free(loop);

    char byte = 0;
    assert_null(split.failure);
    assert_int_equal(split.rest.len, 0);
    assert_int_equal(ow_tls_read(server, &byte, 1, false).result, OW_IO_DONE);
    assert_int_equal(byte, 'x');
    ow_tls_close(server, false);
    SSL_CTX_free(context);
    close(split.fds[1]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(records_that_carry_no_data_cannot_starve_the_loop),
        cmocka_unit_test(a_write_waits_for_the_rest_of_a_ticket),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
