/* All loops share one SSL_CTX, which is never replaced. Certificates are set on each session at its
 * handshake, so that they can be reloaded individually. */
#include "server/tls/context.h"

#include "http/message.h"
#include "net/tls/certificate_reloader.h"
#include "net/tls/session.h"
#include "server/tls/client_certificate.h"
#include "server/tls/tickets.h"

#include <openssl/ssl.h>
#include <openssl/x509v3.h>

enum { MAX_CERTIFICATES = 64, MAX_TICKET_LIFETIME_MS = 7 * 24 * 60 * 60 * 1000 };

struct ow_server_tls {
    ow_component component;
    ow_server *server;
    SSL_CTX *context;
    ow_credential *certificates[MAX_CERTIFICATES];
    size_t certificate_count;
    ow_credential *client_ca; /* NULL unless clients are asked for certificates */
    ow_tickets tickets;
};

static int select_alpn_protocol(SSL *, const unsigned char **selected, unsigned char *len,
                                const unsigned char *offered, unsigned offered_len, void *server) {
    ow_str supported = OW_STR("\x02h2\x08http/1.1\x08http/1.0"); /* by preference */
    if (!((const ow_server *)server)->options.http2)
        supported = ow_str_skip(supported, sizeof "\x02h2" - 1);
    int found =
        SSL_select_next_proto((unsigned char **)selected, len, (const uint8_t *)supported.data,
                              (unsigned)supported.len, offered, offered_len);
    return found == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
}

static const ASN1_OCTET_STRING *get_alt_names(const X509 *certificate) {
    int index = X509_get_ext_by_NID(certificate, NID_subject_alt_name, -1);
    return index < 0 ? NULL : X509_EXTENSION_get_data(X509_get_ext(certificate, index));
}

typedef enum { MATCH_NONE, MATCH_FALLBACK, MATCH_WILDCARD, MATCH_EXACT } host_match;

static host_match match_host(X509 *certificate, const char *host, const X509 *first) {
    if (host && X509_check_host(certificate, host, 0, X509_CHECK_FLAG_NO_WILDCARDS, NULL) == 1)
        return MATCH_EXACT;
    if (host && X509_check_host(certificate, host, 0, 0, NULL) == 1)
        return MATCH_WILDCARD;
    const ASN1_OCTET_STRING *names = get_alt_names(certificate),
                            *first_names = get_alt_names(first);
    bool has_same_names = names && first_names && ASN1_OCTET_STRING_cmp(names, first_names) == 0;
    return certificate == first || has_same_names ? MATCH_FALLBACK : MATCH_NONE;
}

/* Sets every certificate with the best match, and OpenSSL picks a key type that the client
 * supports. Of two with the same key type, the one set last is used. */
static int select_certificates(SSL *session, void *arg) {
    const ow_server_tls *self = arg;
    const char *host = SSL_get_servername(session, TLSEXT_NAMETYPE_host_name);
    X509 *first = ow_credential_get_leaf(self->certificates[0]);
    host_match matches[MAX_CERTIFICATES], best = match_host(first, host, first);
    matches[0] = best;
    for (size_t i = 1; i < self->certificate_count; i++) {
        X509 *certificate = ow_credential_get_leaf(self->certificates[i]);
        matches[i] = match_host(certificate, host, first);
        best = OW_MAX(best, matches[i]);
        X509_free(certificate);
    }
    X509_free(first);
    for (size_t i = self->certificate_count; i--;)
        if (matches[i] == best && !ow_credential_use_identity(self->certificates[i], session))
            return 0;
    return 1;
}

static bool create_context(ow_server_tls *self, int verify, int64_t resume_ms) {
    SSL_CTX *context = self->context = SSL_CTX_new(TLS_server_method());
    if (!context || !ow_tls_configure(context))
        return false;
    SSL_CTX_set_options(context, SSL_OP_NO_TICKET | SSL_OP_CIPHER_SERVER_PREFERENCE |
                                     SSL_OP_PRIORITIZE_CHACHA);
    /* HTTP frames its requests, so an EOF without close_notify cannot truncate one undetected. */
    SSL_CTX_set_options(context, SSL_OP_IGNORE_UNEXPECTED_EOF);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_verify(context, verify, NULL);
    SSL_CTX_set_cert_cb(context, select_certificates, self);
    SSL_CTX_set_alpn_select_cb(context, select_alpn_protocol, self->server);
    /* A resumed session would skip the check of a client's certificate, which may have expired. */
    bool resumption_enabled = resume_ms > 0 && verify == SSL_VERIFY_NONE;
    return SSL_CTX_set_cipher_list(context, "ECDHE+AES128+AESGCM:ECDHE+AESGCM:ECDHE+CHACHA20") &&
           SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:"
                                             "TLS_CHACHA20_POLY1305_SHA256") &&
           SSL_CTX_set_num_tickets(context, 0) &&
           (!resumption_enabled ||
            ow_tickets_enable(&self->tickets, context, OW_MIN(resume_ms, MAX_TICKET_LIFETIME_MS)));
}

/* The next name in the list, or NULL. */
static const char *read_next_file_name(ow_components *app, ow_str *list) {
    ow_str name;
    return ow_header_take_element(list, &name)
               ? ow_components_check_allocation(app, ow_arena_copy(app->arena, name))
               : NULL;
}

static void read_certificates(ow_server_tls *self, ow_components *app) {
    ow_str files = ow_str_of(ow_config_get_string(
        app->config, "tls.cert_file", "", "Comma-separated PEM files of certificate chains"));
    ow_str keys = ow_str_of(
        ow_config_get_string(app->config, "tls.key_file", "",
                             "Key files, in order, unless the keys are in tls.cert_file"));
    bool has_key_files = keys.len, paired = true;
    const char *file = NULL;
    while ((file = read_next_file_name(app, &files)) &&
           self->certificate_count < MAX_CERTIFICATES) {
        const char *key_file = has_key_files ? read_next_file_name(app, &keys) : file;
        if (!(paired = key_file != NULL))
            break;
        self->certificates[self->certificate_count++] =
            ow_certificate_reloader_add(app, "tls.cert_file", file, key_file);
    }
    if (paired && file)
        ow_config_add_error(app->config, "tls.cert_file", "may name at most %d files",
                            MAX_CERTIFICATES);
    else if (!paired || read_next_file_name(app, &keys))
        ow_config_add_error(app->config, "tls.key_file",
                            "must name one file for each in tls.cert_file");
}

/* Returns OpenSSL's verification mode. */
static int read_client_policy(ow_server_tls *self, ow_components *app) {
    static const char *const choices[] = {"off", "optional", "required", NULL};
    static const int modes[] = {SSL_VERIFY_NONE, SSL_VERIFY_PEER,
                                SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT};
    const char *file = ow_config_get_string(app->config, "tls.client_ca_file", "",
                                            "PEM file of the CA certificates that verify clients");
    int choice =
        ow_config_get_choice(app->config, "tls.client_certs", *file ? 2 : 0, choices,
                             "off, optional or required; required if tls.client_ca_file is set");
    if (choice && !*file)
        ow_config_add_error(app->config, "tls.client_certs", "needs tls.client_ca_file");
    else if (choice && !self->certificate_count)
        ow_config_add_error(app->config, "tls.client_ca_file", "needs tls.cert_file");
    else if (choice)
        self->client_ca = ow_certificate_reloader_add(app, "tls.client_ca_file", file, NULL);
    return modes[choice];
}

static void configure_tls(ow_component *component) {
    ow_server_tls *self = (ow_server_tls *)component;
    ow_components *app = component->app;
    read_certificates(self, app);
    int verify = read_client_policy(self, app);
    int64_t resume_ms = ow_config_get_ms(app->config, "tls.resume_ms", 3600000,
                                         "Lifetime of session tickets; off disables resumption");
    if (!self->certificate_count)
        return;
    self->server->tls = self;
    if (!create_context(self, verify, resume_ms == OW_NO_TIMEOUT ? 0 : resume_ms))
        ow_config_add_error(app->config, "tls.cert_file", "cannot set up TLS: %s",
                            ow_tls_pop_error());
}

static void free_context(ow_component *component) {
    SSL_CTX_free(((ow_server_tls *)component)->context);
}

void ow_server_tls_declare(ow_components *app, ow_server *server) {
    static const ow_component_kind kind = {"tls", configure_tls, .free = free_context};
    ow_server_tls *self = ow_components_add(app, &kind, "server", sizeof *self);
    if (self)
        self->server = server;
}

static SSL *session_new(const ow_server_tls *tls, int fd) {
    SSL *session = ow_tls_new(tls->context, fd);
    if (session && (!tls->client_ca || ow_credential_use_ca_store(tls->client_ca, session))) {
        SSL_set_accept_state(session);
        return session;
    }
    SSL_free(session);
    return NULL;
}

bool ow_server_tls_start(const ow_server_tls *tls, ow_stream *stream,
                         const ow_stream_events *events, int fd) {
    SSL *session = tls ? session_new(tls, fd) : NULL;
    if ((session || !tls) && ow_stream_start(stream, events, fd, session, false))
        return true;
    SSL_free(session);
    return false;
}

bool ow_server_tls_identify(const SSL *session, ow_peer *peer) {
    const X509 *certificate = SSL_get0_peer_certificate(session);
    peer->secure = true;
    return !certificate || (peer->certificate = ow_certificate_describe(certificate)) != NULL;
}
