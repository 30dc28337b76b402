/* SipHash, by Aumasson and Bernstein, with one round for each word and three to finish. */
#include "format/hash.h"

#include <endian.h>
#include <pthread.h>
#include <string.h>
#include <sys/auxv.h>

static uint64_t rotate_left(uint64_t word, unsigned bits) {
    return word << bits | word >> (64 - bits);
}

static inline void run_sip_round(uint64_t v[4]) {
    v[0] += v[1];
    v[2] += v[3];
    v[1] = rotate_left(v[1], 13) ^ v[0];
    v[3] = rotate_left(v[3], 16) ^ v[2];
    v[0] = rotate_left(v[0], 32) + v[3];
    v[2] += v[1];
    v[1] = rotate_left(v[1], 17) ^ v[2];
    v[3] = rotate_left(v[3], 21) ^ v[0];
    v[2] = rotate_left(v[2], 32);
}

static inline void compress_word(uint64_t v[4], uint64_t word) {
    v[3] ^= word;
    run_sip_round(v);
    v[0] ^= word;
}

uint64_t ow_hash_keyed(const uint64_t key[2], ow_str text) {
    uint64_t v[4] = {key[0] ^ 0x736f6d6570736575, key[1] ^ 0x646f72616e646f6d,
                     key[0] ^ 0x6c7967656e657261, key[1] ^ 0x7465646279746573};
    size_t at = 0;
    for (uint64_t word; text.len - at >= sizeof word; at += sizeof word) {
        memcpy(&word, text.data + at, sizeof word);
        compress_word(v, le64toh(word));
    }
    uint64_t last = (uint64_t)text.len << 56;
    for (; at < text.len; at++)
        last |= (uint64_t)(unsigned char)text.data[at] << at % 8 * 8;
    compress_word(v, last);

    v[2] ^= 0xff;
    for (int round = 0; round < 3; round++)
        run_sip_round(v);
    return v[0] ^ v[1] ^ v[2] ^ v[3];
}

static uint64_t process_key[2];

/* The kernel gives every process 16 random bytes, so this can neither fail nor block. The C
 * library makes its stack canary of them, so they are hashed, and not used as they are. */
static void init_key(void) {
    uint64_t seed[2];
    memcpy(seed, (const void *)getauxval(AT_RANDOM), sizeof seed);
    process_key[0] = ow_hash_keyed(seed, (ow_str){"0", 1});
    process_key[1] = ow_hash_keyed(seed, (ow_str){"1", 1});
}

uint64_t ow_hash(ow_str text) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, init_key);
    return ow_hash_keyed(process_key, text);
}
