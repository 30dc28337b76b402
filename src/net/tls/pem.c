/* PEM files. OpenSSL skips other text and kinds of block, a byte-order mark and carriage returns.
 */
#include "net/tls/pem.h"

#include "net/io.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/pem.h>

static FILE *open_file(const char *path, const char **error) {
    FILE *file = fopen(path, "re");
    *error = file ? NULL : ow_errno_get_message(errno);
    ERR_clear_error();
    return file;
}

static void close_file(FILE *file, const char **error) {
    if (ferror(file))
        *error = "the path is a directory or is unreadable";
    (void)fclose(file);
    ERR_clear_error();
}

/* OpenSSL's own callback would prompt on the terminal. */
static int reject_passphrase(char *, int, int, void *error) {
    *(const char **)error = "the file is encrypted; remove the passphrase with `openssl pkey`";
    return -1;
}

static const char *read_certificates(FILE *file, STACK_OF(X509) * certificates) {
    const char *error = NULL;
    for (X509 *each; (each = PEM_read_X509_AUX(file, NULL, reject_passphrase, &error));) {
        if (!sk_X509_push(certificates, each)) {
            X509_free(each);
            return ow_status_message(OW_NO_MEMORY);
        }
    }
    unsigned long code = ERR_peek_last_error();
    if (ERR_GET_LIB(code) != ERR_LIB_PEM || ERR_GET_REASON(code) != PEM_R_NO_START_LINE)
        return "the file has a malformed or truncated certificate";
    return sk_X509_num(certificates) > 0 ? NULL : "the file has no certificate in PEM format";
}

STACK_OF(X509) * ow_pem_read_certificates(const char *path, const char **error) {
    FILE *file = open_file(path, error);
    if (!file)
        return NULL;
    STACK_OF(X509) *certificates = sk_X509_new_null();
    *error = certificates ? read_certificates(file, certificates) : ow_status_message(OW_NO_MEMORY);
    close_file(file, error);
    if (!*error)
        return certificates;
    sk_X509_pop_free(certificates, X509_free);
    return NULL;
}

EVP_PKEY *ow_pem_read_key(const char *path, const char **error) {
    FILE *file = open_file(path, error);
    if (!file)
        return NULL;
    *error = "the file has no complete private key in PEM format";
    EVP_PKEY *key = PEM_read_PrivateKey(file, NULL, reject_passphrase, error);
    close_file(file, error);
    return key;
}
