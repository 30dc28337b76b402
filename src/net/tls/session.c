/* TLS sessions. OpenSSL's error queue belongs to the thread, which users' code shares, and
 * SSL_get_error is only right if the queue was empty before the call. */
#include "net/tls/session.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <pthread.h>
#include <string.h>
#include <sys/socket.h>

/* One OpenSSL call keeps reading while records that carry no data arrive, such as key updates. So
 * after this many reads, which is enough for any record, the BIO reports EAGAIN until the next
 * call. */
enum { MAX_READS_PER_CALL = 2 };
static thread_local int reads_left;

/* OpenSSL's socket BIO cannot limit its reads, and uses read and write, which cost more than recv
 * and send. */
static BIO_METHOD *socket_method;

static int get_socket(BIO *bio) {
    return (int)(intptr_t)BIO_get_data(bio);
}

static int update_retry_flags(BIO *bio, ssize_t count, int direction) {
    BIO_clear_retry_flags(bio);
    if (count < 0 && (errno == EAGAIN || errno == EINTR))
        BIO_set_flags(bio, direction | BIO_FLAGS_SHOULD_RETRY);
    return (int)count;
}

static int socket_read(BIO *bio, char *buffer, int size) {
    errno = EAGAIN;
    ssize_t count = reads_left-- > 0 ? recv(get_socket(bio), buffer, (size_t)size, 0) : -1;
    if (count == 0)
        BIO_set_flags(bio, BIO_FLAGS_IN_EOF);
    return update_retry_flags(bio, count, BIO_FLAGS_READ);
}

static int socket_write(BIO *bio, const char *bytes, int len) {
    return update_retry_flags(bio, send(get_socket(bio), bytes, (size_t)len, MSG_NOSIGNAL),
                              BIO_FLAGS_WRITE);
}

static long socket_control(BIO *bio, int command, long, void *) {
    return command == BIO_CTRL_FLUSH ||
           (command == BIO_CTRL_EOF && BIO_test_flags(bio, BIO_FLAGS_IN_EOF));
}

static void make_socket_method(void) {
    socket_method = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "outwait socket");
    if (!socket_method)
        return;
    BIO_meth_set_read(socket_method, socket_read);
    BIO_meth_set_write(socket_method, socket_write);
    BIO_meth_set_ctrl(socket_method, socket_control);
}

SSL *ow_tls_new(SSL_CTX *context, int fd) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_socket_method);
    SSL *session = socket_method ? SSL_new(context) : NULL;
    BIO *bio = session ? BIO_new(socket_method) : NULL;
    if (!bio) {
        SSL_free(session);
        return NULL;
    }
    BIO_set_data(bio, (void *)(intptr_t)fd); /* NOLINT(performance-no-int-to-ptr) */
    BIO_set_init(bio, 1);
    SSL_set_bio(session, bio, bio);
    return session;
}

bool ow_tls_configure(SSL_CTX *context) {
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                                  SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_read_ahead(context, 1); /* one read for a record, not two */
    return SSL_CTX_get_min_proto_version(context) >= TLS1_2_VERSION ||
           SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
}

void ow_tls_decode_ca_extensions(X509_STORE *store) {
    const STACK_OF(X509_OBJECT) *objects = X509_STORE_get0_objects(store);
    for (int i = 0; i < sk_X509_OBJECT_num(objects); i++) {
        X509 *certificate = X509_OBJECT_get0_X509(sk_X509_OBJECT_value(objects, i));
        if (certificate)
            (void)X509_get_extension_flags(certificate);
    }
    ERR_clear_error();
}

const char *ow_tls_pop_error(void) {
    unsigned long error = ERR_peek_error();
    const char *reason = ERR_SYSTEM_ERROR(error) ? ow_errno_get_message(ERR_GET_REASON(error))
                                                 : ERR_reason_error_string(error);
    ERR_clear_error();
    return reason ? reason : "unknown TLS error";
}

static void begin_call(int reads) {
    reads_left = reads;
    if (ERR_peek_error())
        ERR_clear_error();
    errno = 0;
}

static ow_io translate_result(SSL *session, int returned, size_t count) {
    int error = errno;
    if (returned == 1)
        return (ow_io){OW_IO_DONE, {count}};
    switch (SSL_get_error(session, returned)) {
    case SSL_ERROR_WANT_READ:
        return (ow_io){OW_IO_WANTS_READ, {0}};
    case SSL_ERROR_WANT_WRITE:
        return (ow_io){OW_IO_WANTS_WRITE, {0}};
    case SSL_ERROR_ZERO_RETURN:
        return (ow_io){OW_IO_EOF, {0}};
    case SSL_ERROR_SYSCALL:
        return (ow_io){OW_IO_FAILED, {.reason = ow_errno_get_message(error ? error : ECONNRESET)}};
    default:
        return (ow_io){OW_IO_FAILED, {.reason = ow_tls_pop_error()}};
    }
}

ow_io ow_tls_handshake(SSL *session) {
    begin_call(MAX_READS_PER_CALL);
    int returned = SSL_do_handshake(session);
    bool is_closed =
        returned != 1 && (SSL_get_error(session, returned) == SSL_ERROR_SYSCALL ||
                          ERR_GET_REASON(ERR_peek_error()) == SSL_R_UNEXPECTED_EOF_WHILE_READING);
    ow_io io = translate_result(session, returned, 0);
    long verify_result = SSL_get_verify_result(session);
    if (io.result == OW_IO_FAILED && verify_result != X509_V_OK)
        io.reason = X509_verify_cert_error_string(verify_result);
    else if (is_closed)
        io = (ow_io){OW_IO_EOF, {0}};
    if (io.result == OW_IO_DONE && !SSL_has_pending(session))
        (void)SSL_free_buffers(session);
    return io;
}

bool ow_tls_is_h2_negotiated(const SSL *session) {
    const unsigned char *name = NULL;
    unsigned len = 0;
    SSL_get0_alpn_selected(session, &name, &len);
    return len == 2 && memcmp(name, "h2", len) == 0;
}

ow_io ow_tls_read(SSL *session, char *buffer, size_t size, bool buffered_only) {
    size_t count = 0;
    begin_call(buffered_only ? 0 : MAX_READS_PER_CALL);
    int returned = SSL_read_ex(session, buffer, size, &count);
    return translate_result(session, returned, count);
}

ow_io ow_tls_write(SSL *session, ow_str bytes) {
    size_t count = 0;
    begin_call(0); /* a read here could buffer data that no poll would report */
    int returned = SSL_write_ex(session, bytes.data, bytes.len, &count);
    return translate_result(session, returned, count);
}

bool ow_tls_has_buffered_input(const SSL *session) {
    return SSL_has_pending(session);
}

void ow_tls_send_close_notify(SSL *session) {
    if (SSL_is_init_finished(session) && !(SSL_get_shutdown(session) & SSL_SENT_SHUTDOWN))
        (void)SSL_shutdown(session);
    ERR_clear_error();
}

void ow_tls_close(SSL *session, bool clean_shutdown) {
    if (clean_shutdown)
        ow_tls_send_close_notify(session);
    SSL_free(session);
    ERR_clear_error();
}
