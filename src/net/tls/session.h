/* TLS on a non-blocking socket, with OpenSSL's results converted to ow_io. */
#pragma once

#include "net/io.h"

#include <openssl/types.h>

/* Sets the versions and modes that the functions below rely on. */
bool ow_tls_configure(SSL_CTX *context);

/* Call before threads share a store. OpenSSL otherwise decodes a CA certificate's extensions in the
 * first handshake that needs them: a lack of memory then marks it invalid permanently, and
 * ThreadSanitizer, which cannot see the atomic flag that publishes them, reports a race. */
void ow_tls_decode_ca_extensions(X509_STORE *store);

/* A session on a socket, which stays the caller's; or NULL. */
SSL *ow_tls_new(SSL_CTX *context, int fd);

/* OW_IO_EOF means that the connection was closed or reset, with no TLS error. */
ow_io ow_tls_handshake(SSL *session);

/* After the handshake: whether ALPN chose HTTP/2. */
bool ow_tls_is_h2_negotiated(const SSL *session);

/* OW_IO_EOF means close_notify. A TCP EOF without it could be a truncation, and fails.
 * OW_IO_WANTS_READ may leave bytes in the socket, for a poll to report. With `buffered_only` the
 * socket is not read. */
ow_io ow_tls_read(SSL *session, char *buffer, size_t size, bool buffered_only);

/* OW_IO_WANTS_READ means that a message from the peer, such as a ticket, has arrived only in part,
 * and ow_tls_read must read the rest first. After OW_IO_WANTS_READ or OW_IO_WANTS_WRITE, the next
 * call must pass the same bytes, or more. Their address may differ. */
ow_io ow_tls_write(SSL *session, ow_str bytes);

/* Whether OpenSSL has buffered input, which polling the socket would miss. */
bool ow_tls_has_buffered_input(const SSL *session);

/* Tries to send close_notify. Reading may continue. */
void ow_tls_send_close_notify(SSL *session);

/* Frees `session`, after trying to send close_notify if `clean_shutdown`. */
void ow_tls_close(SSL *session, bool clean_shutdown);

/* The static message for this thread's first queued error. Empties the queue. */
const char *ow_tls_pop_error(void);
