/* Message text is validated and sanitized here, once. A line break would end an event's field, and
 * one byte that is not UTF-8 would make every browser that received it close its WebSocket. */
#include "web/streams/message.h"

#include "base/utf8.h"

static void add_sanitized_utf8(ow_buf *out, ow_str text) {
    for (size_t valid; (valid = ow_utf8_get_valid_length(text)) < text.len;) {
        ow_buf_add(out, (ow_str){text.data, valid});
        ow_buf_add(out, OW_UTF8_REPLACEMENT);
        text = ow_str_skip(text, valid + 1);
    }
    ow_buf_add(out, text);
}

static bool read_field(ow_str *field, const char *text) {
    *field = text ? ow_str_of(text) : (ow_str){0};
    return !text || !strpbrk(text, "\r\n");
}

ow_status ow_stream_message_init(ow_stream_message *message, ow_value data,
                                 const ow_write_options *options, ow_buf *scratch,
                                 const char **error) {
    *error = ".event or .id contains a line break";
    if (!read_field(&message->event, options->event) || !read_field(&message->id, options->id))
        return OW_BAD_INPUT;
    *error = "the data to write or publish is NULL";
    if (data.type == OW_VALUE_TEXT && !data.as.text.data)
        return OW_MISUSE;

    message->binary = options->binary;
    if (data.type != OW_VALUE_TEXT)
        ow_buf_add_value(scratch, data);
    else if (!message->binary && !ow_str_is_utf8(data.as.text))
        add_sanitized_utf8(scratch, data.as.text);
    message->data = scratch->len ? ow_buf_as_str(scratch) : data.as.text;
    *error = "no memory for the data to write or publish";
    return scratch->failed ? OW_NO_MEMORY : OW_OK;
}
