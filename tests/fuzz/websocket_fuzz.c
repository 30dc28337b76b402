/* A WebSocket client's bytes. Any split gives the same messages and the same close code, each
 * message is valid, and any payload survives a round trip. */
#include "base/utf8.h"
#include "fuzz/fuzz.h"
#include "http/ws.h"

enum { MAX_MESSAGE = 200, FINAL = 0x80, MASKED = 0x80, MAX_CONTROL_PAYLOAD = 125 };

SEEDS(SEED("\x81\x82\0\0\0\0hi\x82\x81\1\2\3\4\xff\x81\x80\0\0\0\0\x88\x84\0\0\0\0\x03\xe8ok"),
      SEED("\x01\x81\0\0\0\0\xc3\x89\x81\0\0\0\0p\x8a\x80\0\0\0\0\x00\x80\0\0\0\0"
           "\x80\x81\0\0\0\0\xa9\x88\x80\0\0\0\0"),
      SEED("\x02\xfe\0\x7e\0\0\0\0"
           "012345678901234567890123456789012345678901234567890123456789012"
           "012345678901234567890123456789012345678901234567890123456789012"
           "\x80\xff\0\0\0\0\0\1\0\0\0\0\0\0x"));

static void append_message(ow_buf *transcript, ow_ws_result result, ow_str payload) {
    ow_buf_printf(transcript, "\n%d %zu ", result, payload.len);
    ow_buf_add(transcript, payload);
}

/* False once the connection would be closed. */
static bool read_chunk(ow_ws_reader *reader, ow_str chunk, ow_buf *transcript) {
    for (ow_ws_result result; (result = ow_ws_read(reader, &chunk)) != OW_WS_NEED_MORE;) {
        if (result == OW_WS_CLOSE || result == OW_WS_ERROR) {
            REQUIRE(ow_ws_is_valid_close_code(reader->code) ||
                    (result == OW_WS_CLOSE && reader->code == WSLAY_CODE_NO_STATUS_RCVD));
            ow_buf_printf(transcript, "\n%d %d", result, reader->code);
            return false;
        }
        ow_str payload = ow_buf_as_str(result == OW_WS_PING ? &reader->control : &reader->message);
        REQUIRE(payload.len <= (result == OW_WS_PING ? MAX_CONTROL_PAYLOAD : reader->max_message));
        REQUIRE(result != OW_WS_TEXT || ow_utf8_get_valid_length(payload) == payload.len);
        append_message(transcript, result, payload);
        if (result != OW_WS_PING) {
            REQUIRE(reader->message.len < reader->message.cap); /* for the NUL */
            ow_buf_free(&reader->message);
        }
    }
    REQUIRE(!chunk.len);
    return true;
}

static ow_str describe_result(ow_str input, size_t max_message, bool split, ow_arena *arena) {
    ow_ws_reader reader = {max_message};
    ow_buf transcript = {0};
    while (input.len && read_chunk(&reader, fuzz_take_chunk(&input, split), &transcript))
        continue;
    ow_ws_reader_free(&reader);
    return ow_buf_finish(&transcript, arena);
}

/* A server's frame, changed to a client's. */
static void add_frame(ow_buf *out, enum wslay_opcode opcode, ow_str payload, bool final) {
    static const char mask[] = {1, 2, 4, 8};
    size_t start = out->len;
    ow_ws_write(out, opcode, payload);
    out->len -= payload.len;
    out->data[start] = (char)(opcode | (final ? FINAL : 0));
    out->data[start + 1] = (char)(out->data[start + 1] | MASKED);
    ow_buf_add(out, (ow_str){mask, sizeof mask});
    for (size_t i = 0; i < payload.len; i++)
        ow_buf_add_char(out, (char)(payload.data[i] ^ mask[i % sizeof mask]));
}

static void check_message_round_trip(ow_str content, ow_arena *arena) {
    ow_str start = {content.data, fuzz_random_below(content.len + 1)};
    ow_buf sent = {0}, expected = {0};
    add_frame(&sent, WSLAY_BINARY_FRAME, start, false);
    add_frame(&sent, WSLAY_PING, OW_STR("between"), true);
    add_frame(&sent, WSLAY_CONTINUATION_FRAME, ow_str_skip(content, start.len), true);
    append_message(&expected, OW_WS_PING, OW_STR("between"));
    append_message(&expected, OW_WS_BINARY, content);
    REQUIRE_SAME(describe_result(ow_buf_finish(&sent, arena), content.len, true, arena),
                 ow_buf_finish(&expected, arena));
}

void fuzz(ow_str input, ow_arena *arena) {
    check_message_round_trip(input, arena);
    REQUIRE_SAME(describe_result(input, MAX_MESSAGE, false, arena),
                 describe_result(input, MAX_MESSAGE, true, arena));
}
