/* The strings are packed into one buffer, each with its NUL, and the result points into it: the
 * subject, the issuer, the fingerprint, and the kind and value of each alternative name. */
#include "server/tls/client_certificate.h"

#include "net/address.h"

#include <arpa/inet.h>
#include <openssl/x509v3.h>
#include <stdlib.h>

static void add_text(ow_buf *texts, ow_str text) {
    ow_buf_add(texts, text);
    ow_buf_add_char(texts, '\0');
}

/* Control characters, NUL among them, come out escaped. */
static void add_distinguished_name(ow_buf *texts, const X509_NAME *name) {
    BIO *memory = BIO_new(BIO_s_mem());
    if (memory &&
        X509_NAME_print_ex(memory, name, 0, XN_FLAG_RFC2253 & ~ASN1_STRFLGS_ESC_MSB) >= 0) {
        char *data = NULL;
        size_t len = (size_t)BIO_get_mem_data(memory, &data);
        add_text(texts, (ow_str){data, len});
    } else {
        texts->failed = true;
    }
    BIO_free(memory);
}

static void add_fingerprint(ow_buf *texts, const X509 *certificate) {
    unsigned char digest[EVP_MAX_MD_SIZE];
    unsigned len = 0;
    if (!X509_digest(certificate, EVP_sha256(), digest, &len))
        texts->failed = true;
    for (unsigned i = 0; i < len; i++)
        ow_buf_printf(texts, "%02x", digest[i]);
    ow_buf_add_char(texts, '\0');
}

/* False if `name` is omitted. A name with an embedded NUL could be mistaken for its prefix. */
static bool add_name(ow_buf *texts, const GENERAL_NAME *name) {
    static const char *const kinds[] = {
        [GEN_EMAIL] = "email", [GEN_DNS] = "DNS", [GEN_URI] = "URI", [GEN_IPADD] = "IP"};
    int type = 0;
    const ASN1_STRING *string = GENERAL_NAME_get0_value(name, &type);
    if ((size_t)type >= OW_ARRAY_SIZE(kinds) || !kinds[type])
        return false;
    ow_str value = {(const char *)ASN1_STRING_get0_data(string),
                    (size_t)ASN1_STRING_length(string)};
    char address[INET6_ADDRSTRLEN];
    if (type == GEN_IPADD) {
        bool v4 = value.len == sizeof(struct in_addr);
        if (!v4 && value.len != sizeof(struct in6_addr))
            return false;
        value = ow_str_of(inet_ntop(v4 ? AF_INET : AF_INET6, value.data, address, sizeof address));
    }
    if (!value.len || memchr(value.data, '\0', value.len))
        return false;
    add_text(texts, ow_str_of(kinds[type]));
    add_text(texts, value);
    return true;
}

static size_t add_names(ow_buf *texts, const X509 *certificate) {
    GENERAL_NAMES *names = X509_get_ext_d2i(certificate, NID_subject_alt_name, NULL, NULL);
    size_t count = 0;
    for (int i = 0; i < sk_GENERAL_NAME_num(names); i++)
        count += add_name(texts, sk_GENERAL_NAME_value(names, i));
    GENERAL_NAMES_free(names);
    return count;
}

static ow_certificate *build_certificate(ow_str texts, size_t count) {
    ow_certificate *result = malloc(sizeof *result + count * sizeof(ow_entry) + texts.len);
    if (!result)
        return NULL;
    ow_entry *names = (ow_entry *)(result + 1);
    const char *next = memcpy(names + count, texts.data, texts.len);
    result->subject = ow_str_take_packed(&next).data;
    result->issuer = ow_str_take_packed(&next).data;
    result->fingerprint = ow_str_take_packed(&next).data;
    result->names = (ow_entries){.items = names, .count = count};
    for (size_t i = 0; i < count; i++) {
        names[i].name = ow_str_take_packed(&next);
        names[i].value = ow_str_take_packed(&next);
    }
    return result;
}

ow_certificate *ow_certificate_describe(const X509 *certificate) {
    ow_buf texts = {0};
    add_distinguished_name(&texts, X509_get_subject_name(certificate));
    add_distinguished_name(&texts, X509_get_issuer_name(certificate));
    add_fingerprint(&texts, certificate);
    size_t count = add_names(&texts, certificate);
    bool complete = texts.data && !texts.failed;
    ow_certificate *result = complete ? build_certificate(ow_buf_as_str(&texts), count) : NULL;
    ow_buf_free(&texts);
    return result;
}
