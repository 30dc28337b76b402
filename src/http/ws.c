/* wslay parses and unmasks frames. Its context is over 4 KB, so a reader has one only while it is
 * inside a frame. That rules out wslay's message layer, so the message rules are implemented
 * here. */
#include "http/ws.h"

#include "base/utf8.h"

enum { FIN_BIT = 0x80, LENGTH_16 = 126, LENGTH_64 = 127, MASK_SIZE = 4, MAX_REASON_LENGTH = 123 };

static size_t get_extended_length_size(uint64_t length) {
    if (length < LENGTH_16)
        return 0;
    return length <= UINT16_MAX ? 2 : 8;
}

static ow_ws_result set_error(ow_ws_reader *self, uint16_t code, const char *reason) {
    self->code = code;
    self->reason = reason;
    return OW_WS_ERROR;
}

static ow_ws_result fail_no_memory(ow_ws_reader *self) {
    return set_error(self, WSLAY_CODE_INTERNAL_SERVER_ERROR, "out of memory");
}

static ow_ws_result check_utf8(ow_ws_reader *self, ow_str text, ow_ws_result result) {
    if (!ow_str_is_utf8(text))
        return set_error(self, WSLAY_CODE_INVALID_FRAME_PAYLOAD_DATA, "the text is not UTF-8");
    return result;
}

bool ow_ws_is_valid_close_code(int code) {
    return (code >= 1000 && code <= 1003) || (code >= 1007 && code <= 1014) ||
           (code >= 3000 && code <= 4999);
}

static ow_ws_result read_close(ow_ws_reader *self) {
    ow_str payload = ow_buf_as_str(&self->control);
    self->code = WSLAY_CODE_NO_STATUS_RCVD;
    if (!payload.data || !payload.len)
        return OW_WS_CLOSE;
    if (payload.len >= 2)
        self->code = (uint16_t)((uint8_t)payload.data[0] << 8 | (uint8_t)payload.data[1]);
    if (!ow_ws_is_valid_close_code(self->code))
        return set_error(self, WSLAY_CODE_PROTOCOL_ERROR, "the close code is not valid");
    return check_utf8(self, ow_str_skip(payload, 2), OW_WS_CLOSE);
}

static const char *validate_frame(const ow_ws_reader *self, const struct wslay_frame_iocb *frame) {
    if (!frame->mask)
        return "a frame is not masked";
    if (frame->rsv)
        return "a frame has a reserved bit set";
    if ((frame->opcode & 7) > WSLAY_BINARY_FRAME)
        return "a frame has an unknown opcode";
    if (wslay_is_ctrl_frame(frame->opcode))
        return NULL;
    if (frame->opcode == WSLAY_CONTINUATION_FRAME)
        return self->opcode ? NULL : "unexpected continuation frame";
    return self->opcode ? "expected a continuation frame" : NULL;
}

static ow_ws_result begin_frame(ow_ws_reader *self, const struct wslay_frame_iocb *frame) {
    const char *error = validate_frame(self, frame);
    if (error)
        return set_error(self, WSLAY_CODE_PROTOCOL_ERROR, error);
    if (wslay_is_ctrl_frame(frame->opcode))
        return OW_WS_NEED_MORE;
    if (frame->payload_length > self->max_message - self->message.len)
        return set_error(self, WSLAY_CODE_MESSAGE_TOO_BIG, "the message exceeds the size limit");
    self->opcode = self->opcode ? self->opcode : frame->opcode;
    return OW_WS_NEED_MORE;
}

static ow_ws_result end_frame(ow_ws_reader *self, const struct wslay_frame_iocb *frame) {
    /* wslay rejects a length that is not in its shortest form. */
    self->bytes_fed -= 2 + get_extended_length_size(self->offset) + MASK_SIZE + self->offset;
    self->offset = 0;
    if (frame->opcode == WSLAY_CONNECTION_CLOSE)
        return read_close(self);
    if (frame->opcode == WSLAY_PING)
        return OW_WS_PING;
    if (frame->opcode == WSLAY_PONG || !frame->fin)
        return OW_WS_NEED_MORE;
    bool binary = self->opcode == WSLAY_BINARY_FRAME;
    self->opcode = 0;
    return binary ? OW_WS_BINARY : check_utf8(self, ow_buf_as_str(&self->message), OW_WS_TEXT);
}

/* A chunk is empty only if its frame is. */
static ow_ws_result consume_chunk(ow_ws_reader *self, const struct wslay_frame_iocb *frame) {
    if (!self->offset && begin_frame(self, frame) == OW_WS_ERROR)
        return OW_WS_ERROR;
    ow_buf *payload = wslay_is_ctrl_frame(frame->opcode) ? &self->control : &self->message;
    ow_buf_add(payload, (ow_str){(const char *)frame->data, frame->data_length});
    if (payload->failed)
        return fail_no_memory(self);
    self->offset += frame->data_length;
    return self->offset == frame->payload_length ? end_frame(self, frame) : OW_WS_NEED_MORE;
}

static ssize_t feed_input(uint8_t *buffer, size_t size, int, void *reader) {
    ow_ws_reader *self = reader;
    size = OW_MIN(size, self->input->len);
    if (!size)
        return -1;
    memcpy(buffer, self->input->data, size);
    *self->input = ow_str_skip(*self->input, size);
    self->bytes_fed += size;
    return (ssize_t)size;
}

static void free_context(ow_ws_reader *self) {
    if (self->frames)
        wslay_frame_context_free(self->frames);
    self->frames = NULL;
}

ow_ws_result ow_ws_read(ow_ws_reader *self, ow_str *input) {
    static const struct wslay_frame_callbacks callbacks = {.recv_callback = feed_input};
    self->input = input;
    ow_ws_result result = OW_WS_NEED_MORE;
    while (result == OW_WS_NEED_MORE) {
        if (!self->offset)
            ow_buf_free(&self->control);
        if (!self->bytes_fed && !input->len) {
            free_context(self);
            break;
        }
        if (!self->frames && wslay_frame_context_init(&self->frames, &callbacks, self) != 0)
            return fail_no_memory(self);
        struct wslay_frame_iocb frame;
        ssize_t count = wslay_frame_recv(self->frames, &frame);
        if (count == WSLAY_ERR_WANT_READ)
            break;
        result = count < 0
                     ? set_error(self, WSLAY_CODE_PROTOCOL_ERROR, "a frame's header is not valid")
                     : consume_chunk(self, &frame);
    }
    return result;
}

void ow_ws_reader_free(ow_ws_reader *self) {
    free_context(self);
    ow_buf_free(&self->message);
    ow_buf_free(&self->control);
}

static void add_big_endian(ow_buf *out, uint64_t number, size_t size) {
    while (size--)
        ow_buf_add_char(out, (char)(number >> 8 * size));
}

static void add_header(ow_buf *out, enum wslay_opcode opcode, size_t length) {
    size_t extended = get_extended_length_size(length);
    ow_buf_add_char(out, (char)(FIN_BIT | opcode));
    ow_buf_add_char(out, (char)(extended == 8 ? LENGTH_64 : OW_MIN(length, (size_t)LENGTH_16)));
    add_big_endian(out, length, extended);
}

void ow_ws_write(ow_buf *out, enum wslay_opcode opcode, ow_str payload) {
    add_header(out, opcode, payload.len);
    ow_buf_add(out, payload);
}

void ow_ws_write_close(ow_buf *out, int code, ow_str reason) {
    if (code == WSLAY_CODE_NO_STATUS_RCVD) {
        add_header(out, WSLAY_CONNECTION_CLOSE, 0);
        return;
    }
    reason.len = ow_utf8_get_valid_length(
        (ow_str){reason.data, OW_MIN(reason.len, (size_t)MAX_REASON_LENGTH)});
    add_header(out, WSLAY_CONNECTION_CLOSE, 2 + reason.len);
    add_big_endian(out, (uint64_t)code, 2);
    ow_buf_add(out, reason);
}
