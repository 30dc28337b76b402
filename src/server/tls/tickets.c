/* A key encrypts tickets for one `lifetime_ms` and decrypts them for one more. It is then
 * overwritten, so that a later memory disclosure does not expose earlier sessions. */
#include "server/tls/tickets.h"

#include "async/loop.h"

#include <openssl/core_names.h>
#include <openssl/rand.h>
#include <openssl/ssl.h>
#include <string.h>

enum { TICKET_ERROR = -1, TICKET_KEY_UNKNOWN, TICKET_OK, TICKET_OK_RENEW };

static bool rotate_keys(ow_tickets *tickets, ow_time now) {
    ow_ticket_key *keys = tickets->keys;
    if (now < keys[0].seals_until)
        return true;
    keys[1] = keys[0];
    if (RAND_priv_bytes((unsigned char *)keys, offsetof(ow_ticket_key, seals_until)) != 1)
        return false;
    keys[0].seals_until = ow_time_after(now, tickets->lifetime_ms);
    return true;
}

/* Returns the key with `name` or, if `name` is NULL, the current encryption key; or NULL. */
static ow_ticket_key *find_key(ow_tickets *tickets, const unsigned char *name) {
    ow_time now = ow_clock_now();
    if (!rotate_keys(tickets, now))
        return NULL;
    for (ow_ticket_key *key = tickets->keys; key < tickets->keys + OW_ARRAY_SIZE(tickets->keys);
         key++)
        if (key->seals_until && now < ow_time_after(key->seals_until, tickets->lifetime_ms) &&
            (!name || memcmp(name, key->name, sizeof key->name) == 0))
            return key;
    return NULL;
}

static bool init_ticket_crypto(ow_ticket_key *key, unsigned char *iv, EVP_CIPHER_CTX *cipher,
                               EVP_MAC_CTX *mac, int sealing) {
    const OSSL_PARAM digest[] = {
        OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, (char *)"SHA256", 0),
        OSSL_PARAM_construct_octet_string(OSSL_MAC_PARAM_KEY, key->mac, sizeof key->mac),
        OSSL_PARAM_construct_end(),
    };
    return (!sealing || RAND_bytes(iv, EVP_MAX_IV_LENGTH) == 1) &&
           EVP_CipherInit_ex(cipher, EVP_aes_256_cbc(), NULL, key->cipher, iv, sealing) &&
           EVP_MAC_CTX_set_params(mac, digest);
}

static int on_ticket(SSL *session, unsigned char *name, unsigned char *iv, EVP_CIPHER_CTX *cipher,
                     EVP_MAC_CTX *mac, int sealing) {
    ow_tickets *tickets = SSL_CTX_get_app_data(SSL_get_SSL_CTX(session));
    pthread_mutex_lock(&tickets->lock);
    ow_ticket_key *key = find_key(tickets, sealing ? NULL : name);
    if (key && sealing)
        memcpy(name, key->name, sizeof key->name);
    bool ready = key && init_ticket_crypto(key, iv, cipher, mac, sealing);
    pthread_mutex_unlock(&tickets->lock);
    if (sealing)
        return ready ? TICKET_OK : TICKET_ERROR;
    return ready ? TICKET_OK_RENEW : TICKET_KEY_UNKNOWN; /* a TLS 1.3 client uses a ticket once */
}

bool ow_tickets_enable(ow_tickets *tickets, SSL_CTX *context, int64_t lifetime_ms) {
    *tickets = (ow_tickets){.lifetime_ms = lifetime_ms, .lock = PTHREAD_MUTEX_INITIALIZER};
    SSL_CTX_clear_options(context, SSL_OP_NO_TICKET);
    SSL_CTX_set_timeout(context, lifetime_ms / 1000 + 1);
    return SSL_CTX_set_app_data(context, tickets) && SSL_CTX_set_num_tickets(context, 1) &&
           SSL_CTX_set_tlsext_ticket_key_evp_cb(context, on_ticket);
}
