/* Base64, by OpenSSL. */
#include "format/base64.h"

#include <openssl/evp.h>

void ow_buf_add_base64(ow_buf *buf, ow_str bytes) {
    constexpr size_t MAX_CHUNK_SIZE = 3 << 20; /* OpenSSL counts in ints */
    while (bytes.len) {
        size_t size = OW_MIN(bytes.len, MAX_CHUNK_SIZE);
        char *end = ow_buf_reserve(buf, 4 * ((size + 2) / 3) + 1);
        if (!end)
            return;
        buf->len += (size_t)EVP_EncodeBlock((uint8_t *)end, (const uint8_t *)bytes.data, (int)size);
        bytes = ow_str_skip(bytes, size);
    }
}
