/* OpenSSL's client context. */
#include "net/tls/client_context.h"

#include "base/str.h"
#include "net/tls/credential.h"
#include "net/tls/session.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_HOSTNAME_LENGTH = 253 };

struct ow_tls_client_context {
    SSL_CTX *_Atomic ssl_context; /* NULL if it could not be made */
    atomic_bool ready, loading;
    pthread_t loader;
};

/* An unreadable file is skipped, as OpenSSL would. But a file skipped for lack of descriptors or
 * memory would never be loaded, and only errno shows that case. */
static bool is_resource_exhausted(void) {
    return ow_errno_to_status(errno, OW_OK) != OW_OK;
}

/* The files that `openssl rehash` names. */
static void load_directory(SSL_CTX *context, ow_str directory) {
    char path[PATH_MAX];
    size_t len = (size_t)snprintf(path, sizeof path, "%.*s/", OW_STR_ARGS(directory));
    DIR *listing = directory.len && len < sizeof path - NAME_MAX ? opendir(path) : NULL;
    if (!listing)
        return;
    for (const struct dirent *file;
         !is_resource_exhausted() &&
         (file = readdir(listing));) { /* NOLINT(concurrency-mt-unsafe) */
        (void)snprintf(path + len, sizeof path - len, "%s", file->d_name);
        if (fnmatch("????????.[0-9]*", file->d_name, 0) == 0)
            (void)SSL_CTX_load_verify_file(context, path);
    }
    closedir(listing);
}

/* SSL_CTX_set_default_verify_paths would leave the directories to be searched in each handshake,
 * and so on a loop (see X509_LOOKUP_hash_dir). */
static bool load_defaults(SSL_CTX *context) {
    const char *env_value = secure_getenv(X509_get_default_cert_dir_env());
    ow_str directories = ow_str_of(env_value ? env_value : X509_get_default_cert_dir());
    errno = 0;
    if (!SSL_CTX_set_default_verify_file(context))
        return false;
    while (directories.len && !is_resource_exhausted())
        load_directory(context, ow_str_cut(&directories, ':'));
    return !is_resource_exhausted();
}

static SSL_CTX *context_new(const char *ca_file) {
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    if (!context)
        return NULL;
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    if (ow_tls_configure(context) &&
        (ca_file ? SSL_CTX_load_verify_file(context, ca_file) : load_defaults(context))) {
        ow_tls_decode_ca_extensions(SSL_CTX_get_cert_store(context));
        return context;
    }
    SSL_CTX_free(context);
    return NULL;
}

ow_tls_client_context *ow_tls_client_context_new(const char *ca_file, const char **reason) {
    ow_tls_client_context *client = calloc(1, sizeof *client);
    *reason = ow_status_message(OW_NO_MEMORY);
    if (!client || !*ca_file)
        return client;
    client->ssl_context = context_new(ca_file);
    client->ready = true;
    if (client->ssl_context)
        return client;
    *reason = ow_tls_pop_error();
    free(client);
    return NULL;
}

void ow_tls_client_context_free(ow_tls_client_context *client) {
    if (!client)
        return;
    if (client->loading)
        pthread_join(client->loader, NULL);
    SSL_CTX_free(client->ssl_context);
    free(client);
}

static void *load_system_ca_store(void *self) {
    ow_tls_client_context *client = self;
    if (!client->ssl_context)
        client->ssl_context = context_new(NULL);
    client->ready = true;
    return NULL;
}

bool ow_tls_client_context_ensure_loaded(ow_tls_client_context *client) {
    if (client->ready)
        return true;
    if (!atomic_exchange(&client->loading, true) &&
        pthread_create(&client->loader, NULL, load_system_ca_store, client) != 0)
        client->loading = false;
    return false;
}

static bool set_expected_host(SSL *session, const char *host) {
    X509_VERIFY_PARAM *verify_params = SSL_get0_param(session);
    if (X509_VERIFY_PARAM_set1_ip_asc(verify_params, host))
        return true; /* RFC 6066, section 3: an address is not sent as a server name */

    /* Neither a server name nor a certificate has the final dot of an absolute name. */
    char name[MAX_HOSTNAME_LENGTH + 1];
    size_t len = strlen(host);
    len -= len && host[len - 1] == '.';
    /* To OpenSSL a leading dot means "any subdomain", and an empty name "check nothing". */
    if (len == 0 || len > MAX_HOSTNAME_LENGTH || host[0] == '.')
        return false;
    memcpy(name, host, len);
    name[len] = '\0';
    X509_VERIFY_PARAM_set_hostflags(verify_params, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS |
                                                       X509_CHECK_FLAG_NEVER_CHECK_SUBJECT);
    return X509_VERIFY_PARAM_set1_host(verify_params, name, len) &&
           SSL_set_tlsext_host_name(session, name);
}

static bool apply_options(SSL *session, ow_tls_client_options options) {
    ow_str names = options.h2 ? OW_STR("\x02h2\x08http/1.1") : OW_STR("\x08http/1.1");
    return SSL_set_alpn_protos(session, (const uint8_t *)names.data, (unsigned)names.len) == 0 &&
           (!options.identity || ow_credential_use_identity(options.identity, session));
}

/* Resource exhaustion may be transient. The loader has finished, so the join does not block. */
static void schedule_reload(ow_tls_client_context *client) {
    if (atomic_exchange(&client->ready, false)) {
        pthread_join(client->loader, NULL);
        client->loading = false;
    }
}

SSL *ow_tls_client_context_new_session(ow_tls_client_context *client, int fd, const char *host,
                                       ow_tls_client_options options) {
    if (!client->ssl_context) {
        schedule_reload(client);
        return NULL;
    }
    SSL *session = ow_tls_new(client->ssl_context, fd);
    if (session && set_expected_host(session, host) && apply_options(session, options)) {
        SSL_set_connect_state(session);
        return session;
    }
    SSL_free(session);
    return NULL;
}
