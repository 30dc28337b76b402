/* Credentials. A session takes its own references, so a renewal does not disturb it. */
#include "net/tls/credential.h"

#include "net/tls/pem.h"
#include "net/tls/session.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

void ow_credential_init(ow_credential *credential, const char *file, const char *key_file) {
    *credential =
        (ow_credential){.file = file, .key_file = key_file, .lock = PTHREAD_MUTEX_INITIALIZER};
}

static void free_content(ow_credential_content *content) {
    X509_free(content->leaf);
    sk_X509_pop_free(content->chain, X509_free);
    EVP_PKEY_free(content->key);
    X509_STORE_free(content->ca_store);
}

void ow_credential_free(ow_credential *credential) {
    free_content(&credential->content);
}

static const char *build_ca_store(ow_credential_content *content) {
    content->ca_store = X509_STORE_new();
    /* A listed intermediate CA is trusted, and other certificates issued by its root are not. */
    bool ok =
        content->ca_store && X509_STORE_set_flags(content->ca_store, X509_V_FLAG_PARTIAL_CHAIN);
    for (int i = 0; ok && i < sk_X509_num(content->chain); i++)
        ok = X509_STORE_add_cert(content->ca_store, sk_X509_value(content->chain, i));
    if (!ok)
        return ow_tls_pop_error();
    ow_tls_decode_ca_extensions(content->ca_store);
    return NULL;
}

/* Detects at load time what would fail every handshake, such as a key that is too weak. */
static const char *validate_identity(const ow_credential_content *content) {
    SSL_CTX *test_context = SSL_CTX_new(TLS_method());
    bool ok =
        test_context && ow_tls_configure(test_context) &&
        SSL_CTX_use_cert_and_key(test_context, content->leaf, content->key, content->chain, 1);
    SSL_CTX_free(test_context);
    return ok ? NULL : ow_tls_pop_error();
}

static ow_credential_error read_content(const ow_credential *credential,
                                        ow_credential_content *content) {
    const char *reason = NULL;
    if (!(content->chain = ow_pem_read_certificates(credential->file, &reason)))
        return (ow_credential_error){credential->file, reason};
    if (!credential->key_file)
        return (ow_credential_error){credential->file, build_ca_store(content)};

    content->leaf = sk_X509_shift(content->chain);
    if (!(content->key = ow_pem_read_key(credential->key_file, &reason)))
        return (ow_credential_error){credential->key_file, reason};
    if (!X509_check_private_key(content->leaf, content->key))
        return (ow_credential_error){credential->key_file,
                                     "the private key does not match the first certificate"};
    return (ow_credential_error){credential->file, validate_identity(content)};
}

ow_credential_error ow_credential_load(ow_credential *credential) {
    ow_credential_content content = {0};
    ow_credential_error error = read_content(credential, &content);
    if (!error.reason) {
        pthread_mutex_lock(&credential->lock);
        ow_credential_content old = credential->content;
        credential->content = content;
        pthread_mutex_unlock(&credential->lock);
        content = old;
    }
    free_content(&content);
    ERR_clear_error();
    return error;
}

X509 *ow_credential_get_leaf(ow_credential *identity) {
    pthread_mutex_lock(&identity->lock);
    X509 *leaf = identity->content.leaf;
    X509_up_ref(leaf);
    pthread_mutex_unlock(&identity->lock);
    return leaf;
}

bool ow_credential_use_identity(ow_credential *identity, SSL *session) {
    const ow_credential_content *content = &identity->content;
    pthread_mutex_lock(&identity->lock);
    bool ok = SSL_use_cert_and_key(session, content->leaf, content->key, content->chain, 1);
    pthread_mutex_unlock(&identity->lock);
    return ok;
}

bool ow_credential_use_ca_store(ow_credential *ca_bundle, SSL *session) {
    const ow_credential_content *content = &ca_bundle->content;
    pthread_mutex_lock(&ca_bundle->lock);
    bool ok = SSL_set1_verify_cert_store(session, content->ca_store);
    for (int i = 0; ok && i < sk_X509_num(content->chain); i++)
        ok = SSL_add_client_CA(session, sk_X509_value(content->chain, i));
    pthread_mutex_unlock(&ca_bundle->lock);
    return ok;
}
