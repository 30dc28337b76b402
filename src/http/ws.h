/* WebSocket's frames (RFC 6455), as a server reads and writes them. No I/O. */
#pragma once

#include "base/buf.h"

#include <wslay/wslay.h>

typedef enum ow_ws_result {
    OW_WS_NEED_MORE,
    OW_WS_TEXT, /* for these two, take `message` and leave it zeroed */
    OW_WS_BINARY,
    OW_WS_PING,  /* its payload is `control`, until the next read */
    OW_WS_CLOSE, /* with `code` */
    OW_WS_ERROR, /* close with `code` and `reason` */
} ow_ws_result;

/* Zero-initialize it and set `max_message`. Between messages the reader holds no memory. */
typedef struct ow_ws_reader {
    size_t max_message;
    ow_buf message, control;
    const char *reason; /* static */
    uint16_t code;

    uint8_t opcode; /* of the message that has begun, or 0 */
    wslay_frame_context_ptr frames;
    ow_str *input;
    uint64_t bytes_fed; /* to `frames`, since the start of the frame */
    uint64_t offset;    /* in the frame's payload */
} ow_ws_reader;

/* Reads until it has a result to report, and leaves the rest in `*input` or in the reader: call
 * again until OW_WS_NEED_MORE, even if `*input` is empty. Do not call it after OW_WS_CLOSE or
 * OW_WS_ERROR. */
ow_ws_result ow_ws_read(ow_ws_reader *self, ow_str *input);
void ow_ws_reader_free(ow_ws_reader *self);

/* Whether a close frame may carry the code. */
bool ow_ws_is_valid_close_code(int code);

void ow_ws_write(ow_buf *out, enum wslay_opcode opcode, ow_str payload);

/* The frame is empty for WSLAY_CODE_NO_STATUS_RCVD. The reason is truncated to the valid UTF-8 that
 * fits. */
void ow_ws_write_close(ow_buf *out, int code, ow_str reason);
