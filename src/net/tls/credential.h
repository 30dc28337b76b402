/* A credential: certificates from files, which may be reloaded while loops use them. With a key it
 * is an identity, whose first certificate is the leaf; without one it is a CA bundle. */
#pragma once

#include "base/common.h"

#include <openssl/x509.h>
#include <pthread.h>

typedef struct ow_credential_content {
    X509 *leaf;
    STACK_OF(X509) * chain;
    EVP_PKEY *key;
    X509_STORE *ca_store;
} ow_credential_content;

typedef struct ow_credential {
    const char *file, *key_file;
    pthread_mutex_t lock; /* guards `content` */
    ow_credential_content content;
} ow_credential;

typedef struct ow_credential_error {
    const char *file;
    const char *reason; /* static; NULL on success */
} ow_credential_error;

/* `key_file` is NULL for a CA bundle. Both paths must outlive `credential`. */
void ow_credential_init(ow_credential *credential, const char *file, const char *key_file);
void ow_credential_free(ow_credential *credential);

/* Reads the files, which blocks. On error the previous content is kept. Once this has succeeded,
 * any thread may call the functions below. */
ow_credential_error ow_credential_load(ow_credential *credential);

/* The leaf certificate of `identity`, which the caller frees. */
X509 *ow_credential_get_leaf(ow_credential *identity);

/* Sets `identity` on `session`, replacing any certificate with the same key type. */
bool ow_credential_use_identity(ow_credential *identity, SSL *session);

/* Makes `session` request, and accept, only certificates issued by the CAs in `ca_bundle`. */
bool ow_credential_use_ca_store(ow_credential *ca_bundle, SSL *session);
