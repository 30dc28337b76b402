/* Checks frames against RFC 9113, sections 4 to 6 and 8.1. */
#include "fuzz/frames.h"

#include "http/message.h"

#include <nghttp2/nghttp2.h>

enum { FRAME_HEADER_SIZE = 9, MAX_FRAME_SIZE = 16384 };

typedef enum { AWAITS_HEAD, IN_BODY, CLOSED } stage;

typedef struct {
    uint32_t id;
    stage stage;
    bool has_length;
    int64_t remaining_length; /* of its Content-Length */
} message;

typedef struct {
    nghttp2_hd_inflater *inflater;
    ow_buf messages;
    uint32_t continuation_id; /* the stream whose header block is unfinished */
    uint32_t last_id;         /* of the latest GOAWAY */
} reader;

static uint32_t read_big_endian(const char *bytes, size_t size) {
    uint32_t value = 0;
    for (size_t i = 0; i < size; i++)
        value = value << 8 | (uint8_t)bytes[i];
    return value;
}

static message *get_message(reader *self, uint32_t id) {
    size_t count = self->messages.len / sizeof(message), index = 0;
    while (index < count && ((message *)(void *)self->messages.data)[index].id != id)
        index++;
    if (index == count)
        ow_buf_add(&self->messages, (ow_str){(const char *)&(message){id}, sizeof(message)});
    return (message *)(void *)self->messages.data + index;
}

static void check_field(message *target, ow_str name, ow_str value) {
    REQUIRE(name.len && ow_is_token(ow_str_skip(name, name.data[0] == ':')));
    REQUIRE(ow_is_header_value(value) && !ow_is_hop_by_hop_header(name));
    if (ow_str_equal(name, OW_STR("content-length"))) {
        REQUIRE(!target->has_length && ow_str_to_int(value, &target->remaining_length));
        target->has_length = true;
    } else if (ow_str_equal(name, OW_STR(":status"))) {
        REQUIRE(value.len == 3 && !ow_str_equal(value, OW_STR("500")));
        if (value.data[0] == '1')
            target->stage = AWAITS_HEAD;
    }
}

static void check_block(reader *self, message *target, ow_str block, bool last) {
    for (int inflate_flags = NGHTTP2_HD_INFLATE_EMIT; inflate_flags == NGHTTP2_HD_INFLATE_EMIT;) {
        nghttp2_nv field;
        ssize_t used = nghttp2_hd_inflate_hd2(self->inflater, &field, &inflate_flags,
                                              (const uint8_t *)block.data, block.len, last);
        REQUIRE(used >= 0);
        block = ow_str_skip(block, (size_t)used);
        if (inflate_flags & NGHTTP2_HD_INFLATE_EMIT)
            check_field(target, (ow_str){(const char *)field.name, field.namelen},
                        (ow_str){(const char *)field.value, field.valuelen});
    }
    if (last)
        nghttp2_hd_inflate_end_headers(self->inflater);
}

static void check_message(reader *self, uint8_t type, uint8_t flags, uint32_t id, ow_str payload) {
    message *current = get_message(self, id);
    bool ends_stream = flags & NGHTTP2_FLAG_END_STREAM;
    if (type == NGHTTP2_DATA) {
        current->remaining_length -= (int64_t)payload.len;
        REQUIRE(current->stage == IN_BODY &&
                (!current->has_length ||
                 (ends_stream ? !current->remaining_length : current->remaining_length >= 0)));
    } else {
        REQUIRE(type == NGHTTP2_CONTINUATION || current->stage == AWAITS_HEAD);
        if (type == NGHTTP2_HEADERS)
            current->stage = IN_BODY;
        self->continuation_id = flags & NGHTTP2_FLAG_END_HEADERS ? 0 : id;
        check_block(self, current, payload, !self->continuation_id);
    }
    if (ends_stream)
        current->stage = CLOSED;
}

static void check_frame(reader *self, uint8_t type, uint8_t flags, uint32_t id, ow_str payload) {
    REQUIRE(self->continuation_id == (type == NGHTTP2_CONTINUATION ? id : 0));
    switch (type) {
    case NGHTTP2_DATA:
    case NGHTTP2_HEADERS:
    case NGHTTP2_CONTINUATION:
        REQUIRE(id % 2);
        check_message(self, type, flags, id, payload);
        break;
    case NGHTTP2_RST_STREAM:
        REQUIRE(id && payload.len == 4);
        get_message(self, id)->stage = CLOSED;
        break;
    case NGHTTP2_SETTINGS:
        REQUIRE(!id && payload.len % 6 == 0);
        break;
    case NGHTTP2_PING:
        REQUIRE(!id && payload.len == 8);
        break;
    case NGHTTP2_GOAWAY:
        REQUIRE(!id && payload.len >= 8 && read_big_endian(payload.data, 4) <= self->last_id);
        self->last_id = read_big_endian(payload.data, 4);
        break;
    default:
        REQUIRE(type == NGHTTP2_WINDOW_UPDATE && payload.len == 4 &&
                read_big_endian(payload.data, 4));
    }
}

void frames_check(ow_str received, bool was_buffer_full) {
    reader self = {.last_id = INT32_MAX};
    REQUIRE(nghttp2_hd_inflate_new(&self.inflater) == 0);
    REQUIRE(received.len < FRAME_HEADER_SIZE || received.data[3] == NGHTTP2_SETTINGS);
    while (received.len >= FRAME_HEADER_SIZE) {
        ow_str payload = {received.data + FRAME_HEADER_SIZE, read_big_endian(received.data, 3)};
        REQUIRE(payload.len <= MAX_FRAME_SIZE);
        if (received.len < FRAME_HEADER_SIZE + payload.len)
            break;
        check_frame(&self, (uint8_t)received.data[3], (uint8_t)received.data[4],
                    read_big_endian(received.data + 5, 4), payload);
        received = ow_str_skip(received, FRAME_HEADER_SIZE + payload.len);
    }
    nghttp2_hd_inflate_del(self.inflater);
    ow_buf_free(&self.messages);
    REQUIRE(!received.len || was_buffer_full);
}
