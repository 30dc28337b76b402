/* Reading certificates and keys from PEM files. These functions block. On failure they return NULL
 * and set `*error` to a static message, which the caller prints after the path. */
#pragma once

#include <openssl/x509.h>

/* Every certificate in the file, in order; there is at least one. */
STACK_OF(X509) * ow_pem_read_certificates(const char *path, const char **error);
EVP_PKEY *ow_pem_read_key(const char *path, const char **error);
