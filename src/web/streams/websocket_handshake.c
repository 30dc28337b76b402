/* Only HTTP/1.1 has `Upgrade`. A browser that uses HTTP/2 opens a second connection for a
 * WebSocket. */
#include "web/streams/websocket_handshake.h"

#include "web/pipeline/request.h"
#include "web/security/csrf.h"

#include <openssl/evp.h>
#include <openssl/sha.h>

#define WEBSOCKET_GUID "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
#define BASE64_DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"

enum { KEY_LENGTH = 24, ACCEPT_KEY_LENGTH = 28 };

static bool has_header_token(const ow_request *req, ow_str name, ow_str expected,
                             bool (*equal)(ow_str, ow_str)) {
    ow_entries headers = ow_all_headers(req);
    for (size_t i = 0; i < headers.count; i++) {
        if (!ow_str_equal_nocase(headers.items[i].name, name))
            continue;
        for (ow_str list = headers.items[i].value, element;
             ow_header_take_element(&list, &element);)
            if (equal(element, expected))
                return true;
    }
    return false;
}

static bool is_valid_upgrade(const ow_request *req) {
    return !strcmp(ow_method(req), "GET") && req->exchange.request.can_upgrade &&
           has_header_token(req, OW_STR("Upgrade"), OW_STR("websocket"), ow_str_equal_nocase) &&
           has_header_token(req, OW_STR("Connection"), OW_STR("upgrade"), ow_str_equal_nocase) &&
           has_header_token(req, OW_STR("Sec-WebSocket-Version"), OW_STR("13"), ow_str_equal);
}

/* Sixteen bytes in base64. */
static bool is_valid_key(const char *key) {
    return key && strspn(key, BASE64_DIGITS) == KEY_LENGTH - 2 &&
           !strcmp(key + KEY_LENGTH - 2, "==");
}

/* NULL `data` if out of memory. */
static ow_str compute_accept_key(ow_arena *arena, const char *key) {
    unsigned char text[KEY_LENGTH + sizeof WEBSOCKET_GUID], digest[SHA_DIGEST_LENGTH];
    memcpy(mempcpy(text, key, KEY_LENGTH), WEBSOCKET_GUID, sizeof WEBSOCKET_GUID);
    char *accept_key = ow_arena_alloc(arena, ACCEPT_KEY_LENGTH + 1);
    if (!accept_key || !SHA1(text, sizeof text - 1, digest))
        return (ow_str){0};
    EVP_EncodeBlock((unsigned char *)accept_key, digest, sizeof digest);
    return (ow_str){accept_key, ACCEPT_KEY_LENGTH};
}

static ow_status add_header(ow_request *req, ow_str name, ow_str value) {
    if (ow_request_add_header(req, name, value))
        return OW_OK;
    return ow_request_fail(req, OW_NO_MEMORY, "no memory to accept a WebSocket");
}

static ow_status add_upgrade_headers(ow_request *req) {
    OW_TRY(add_header(req, OW_STR("Upgrade"), OW_STR("websocket")));
    return add_header(req, OW_STR("Connection"), OW_STR("Upgrade"));
}

static ow_status reject_upgrade_required(ow_request *req) {
    if (req->exchange.request.can_upgrade)
        OW_TRY(add_upgrade_headers(req));
    OW_TRY(add_header(req, OW_STR("Sec-WebSocket-Version"), OW_STR("13")));
    return ow_reject(req, 426, "connect with WebSocket version 13, over HTTP/1.1");
}

ow_status ow_websocket_accept(ow_request *req, const char *protocol) {
    if (!is_valid_upgrade(req))
        return reject_upgrade_required(req);
    const char *key = ow_header(req, "Sec-WebSocket-Key");
    if (!is_valid_key(key))
        return ow_reject(req, 400, "Sec-WebSocket-Key must be 16 bytes in base64");
    OW_TRY(ow_csrf_check_origin(req));

    OW_TRY(ow_request_set_response(req, OW_STR(""), OW_STR(""), NULL));
    req->exchange.response.status = 101;
    if (protocol &&
        has_header_token(req, OW_STR("Sec-WebSocket-Protocol"), ow_str_of(protocol), ow_str_equal))
        OW_TRY(ow_add_header(req, "Sec-WebSocket-Protocol", protocol));
    OW_TRY(add_upgrade_headers(req));
    return add_header(req, OW_STR("Sec-WebSocket-Accept"),
                      compute_accept_key(ow_request_get_arena(req), key));
}
