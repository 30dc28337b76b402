/* AES-256-GCM under a key that is derived for each cookie from 192 random bits. One key with random
 * nonces is safe for 2^32 messages, which a busy site sends in days; this way there is no limit
 * within reach, and the nonce can be zero. */
#include "web/security/session_seal.h"

#include <endian.h>
#include <openssl/core_names.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/rand.h>
#include <stdatomic.h>

enum { FORMAT = 1, SALT_SIZE = 24, KEY_SIZE = 32, NONCE_SIZE = 12, TAG_SIZE = 16 };

typedef struct {
    uint8_t format, salt[SALT_SIZE];
    uint8_t tag[TAG_SIZE];
    uint8_t expiry[8], content[]; /* encrypted */
} sealed_envelope;

/* Finding an algorithm takes OpenSSL a search under a lock that all loops share, so each is cached.
 * Racing threads fetch the same object. NULL is a failure, and the next call retries. */
static EVP_MAC *get_hmac(void) {
    static _Atomic(EVP_MAC *) cached;
    if (!cached)
        cached = EVP_MAC_fetch(NULL, "HMAC", NULL);
    return cached;
}

static const EVP_CIPHER *get_aes_gcm(void) {
    static _Atomic(EVP_CIPHER *) cached;
    if (!cached)
        cached = EVP_CIPHER_fetch(NULL, "AES-256-GCM", NULL);
    return cached;
}

static bool derive_key(ow_str secret, const sealed_envelope *envelope, uint8_t key[KEY_SIZE]) {
    struct {
        char label[sizeof "outwait session"];
        uint8_t head[offsetof(sealed_envelope, tag)];
    } input = {"outwait session"};
    memcpy(input.head, envelope, sizeof input.head);
    const OSSL_PARAM digest[] = {
        OSSL_PARAM_utf8_string(OSSL_MAC_PARAM_DIGEST, "SHA256", strlen("SHA256")), OSSL_PARAM_END};
    EVP_MAC *algorithm = get_hmac();
    EVP_MAC_CTX *mac = algorithm ? EVP_MAC_CTX_new(algorithm) : NULL;
    bool done = mac && EVP_MAC_init(mac, (const uint8_t *)secret.data, secret.len, digest) &&
                EVP_MAC_update(mac, (const uint8_t *)&input, sizeof input) &&
                EVP_MAC_final(mac, key, &(size_t){0}, KEY_SIZE);
    EVP_MAC_CTX_free(mac);
    return done;
}

/* Encrypts or decrypts in place the envelope of `size` bytes. */
static ow_status run_cipher(ow_str secret, ow_str name, sealed_envelope *envelope, size_t size,
                            bool sealing) {
    static const uint8_t nonce[NONCE_SIZE];
    uint8_t key[KEY_SIZE], *text = (uint8_t *)envelope + offsetof(sealed_envelope, expiry);
    int written = 0, length = (int)(size - offsetof(sealed_envelope, expiry));
    EVP_CIPHER_CTX *cipher = EVP_CIPHER_CTX_new();
    bool initialized =
        cipher && derive_key(secret, envelope, key) &&
        EVP_CipherInit_ex(cipher, get_aes_gcm(), NULL, key, nonce, sealing) &&
        EVP_CipherUpdate(cipher, NULL, &written, (const uint8_t *)name.data, (int)name.len) &&
        EVP_CipherUpdate(cipher, text, &written, text, length) &&
        (sealing || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_SET_TAG, TAG_SIZE, envelope->tag));
    bool succeeded =
        initialized && EVP_CipherFinal_ex(cipher, text + length, &written) &&
        (!sealing || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_GET_TAG, TAG_SIZE, envelope->tag));
    EVP_CIPHER_CTX_free(cipher);
    OPENSSL_cleanse(key, sizeof key);
    if (succeeded)
        return OW_OK;
    ERR_clear_error(); /* or this thread's next TLS call would report this error */
    return initialized ? OW_BAD_INPUT : OW_NO_MEMORY;
}

static const char *encode_base64(ow_arena *arena, const sealed_envelope *envelope, size_t size) {
    char *text = ow_arena_alloc(arena, (size + 2) / 3 * 4 + 1);
    if (text)
        EVP_EncodeBlock((uint8_t *)text, (const uint8_t *)envelope, (int)size);
    return text;
}

const char *ow_session_seal(ow_arena *arena, ow_str key, ow_str name, ow_session_payload payload) {
    size_t size = sizeof(sealed_envelope) + payload.content.len;
    sealed_envelope *envelope = size < INT32_MAX / 2 ? ow_arena_alloc(arena, size) : NULL;
    if (!envelope || RAND_bytes(envelope->salt, SALT_SIZE) != 1)
        return NULL;
    envelope->format = FORMAT;
    uint64_t expiry = htobe64((uint64_t)payload.expires_ms);
    memcpy(envelope->expiry, &expiry, sizeof expiry);
    memcpy(envelope->content, payload.content.data, payload.content.len);
    return run_cipher(key, name, envelope, size, true) == OW_OK
               ? encode_base64(arena, envelope, size)
               : NULL;
}

/* OpenSSL's decoder is lenient, so the text must also be what its bytes encode to. */
static ow_status decode_base64(ow_arena *arena, ow_str text, sealed_envelope **envelope,
                               size_t *size) {
    if (text.len % 4 || text.len / 4 * 3 < sizeof(sealed_envelope) + 2)
        return OW_BAD_INPUT;
    if (!(*envelope = ow_arena_alloc(arena, text.len / 4 * 3)))
        return OW_NO_MEMORY;
    int decoded = EVP_DecodeBlock((uint8_t *)*envelope, (const uint8_t *)text.data, (int)text.len);
    *size = text.len / 4 * 3 - (text.data[text.len - 1] == '=') - (text.data[text.len - 2] == '=');
    if (decoded < 0 || (size_t)decoded < *size)
        return OW_BAD_INPUT;
    const char *reencoded = encode_base64(arena, *envelope, *size);
    if (!reencoded)
        return OW_NO_MEMORY;
    return ow_str_equal(ow_str_of(reencoded), text) && (*envelope)->format == FORMAT ? OW_OK
                                                                                     : OW_BAD_INPUT;
}

ow_status ow_session_unseal(ow_arena *arena, ow_str key, ow_str name, ow_str value,
                            ow_session_payload *payload) {
    sealed_envelope *envelope = NULL;
    size_t size = 0;
    OW_TRY(decode_base64(arena, value, &envelope, &size));
    OW_TRY(run_cipher(key, name, envelope, size, false));
    uint64_t expiry = 0;
    memcpy(&expiry, envelope->expiry, sizeof expiry);
    *payload = (ow_session_payload){(int64_t)be64toh(expiry),
                                    {(char *)envelope->content, size - sizeof *envelope}};
    return OW_OK;
}
