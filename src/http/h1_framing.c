/* How long a message's body is, and whether its connection persists (RFC 9112, sections 6 and 9).
 *
 * llhttp 8 also computes these, but it misses `chunked` and `close` before a tab or an empty list
 * element, and obeys Proxy-Connection. Wherever two parsers could disagree, the message is
 * rejected. */
#include "http/h1.h"

/* The parsed framing headers, before validation. */
typedef struct {
    ow_message_framing *framing;
    size_t host_count;
    bool bad_host, bad_length, bad_expectation;
    bool has_close, has_keep_alive;
    bool has_codings, coded_after_chunked, unknown_coding;
} framing_headers;

static bool equals_token(ow_str text, ow_str word) {
    return ow_str_equal_nocase(text, word);
}

/* Counts `coding` and returns true if it is a supported compression. */
static bool count_compression(framing_headers *parsed, ow_str coding) {
    if (!equals_token(coding, OW_STR("gzip")) && !equals_token(coding, OW_STR("x-gzip")) &&
        !equals_token(coding, OW_STR("deflate")))
        return false;
    if (parsed->framing->compression_count < UINT8_MAX)
        parsed->framing->compression_count++;
    return true;
}

static void read_transfer_encoding(framing_headers *parsed, ow_str list) {
    parsed->has_codings = true;
    for (ow_str coding; ow_header_take_element(&list, &coding);) {
        parsed->coded_after_chunked |= parsed->framing->chunked;
        parsed->framing->chunked = equals_token(coding, OW_STR("chunked"));
        parsed->framing->transfer_compressed |= !parsed->framing->chunked;
        parsed->unknown_coding |= !parsed->framing->chunked && !count_compression(parsed, coding);
    }
}

static void read_content_encoding(framing_headers *parsed, ow_str list) {
    for (ow_str coding; ow_header_take_element(&list, &coding);)
        if (!count_compression(parsed, coding) && !equals_token(coding, OW_STR("identity")))
            parsed->framing->unknown_content_coding = true;
}

static void read_content_length(framing_headers *parsed, ow_str value) {
    parsed->bad_length |=
        parsed->framing->has_length || !ow_content_length_parse(value, &parsed->framing->length);
    parsed->framing->has_length = true;
}

static void read_connection(framing_headers *parsed, ow_str list) {
    for (ow_str option; ow_header_take_element(&list, &option);) {
        parsed->has_keep_alive |= equals_token(option, OW_STR("keep-alive"));
        parsed->has_close |= equals_token(option, OW_STR("close"));
    }
}

static void read_keep_alive(framing_headers *parsed, ow_str list) {
    int64_t seconds = 0;
    for (ow_str value; ow_header_take_element(&list, &value);)
        if (equals_token(ow_str_cut(&value, '='), OW_STR("timeout")) &&
            ow_str_to_int_in_range(value, 0, INT32_MAX, &seconds))
            parsed->framing->keep_alive_ms = seconds * 1000;
}

static void read_expect(framing_headers *parsed, ow_str list) {
    ow_expectation expectation = ow_expectation_parse(list);
    parsed->framing->expects_continue |= expectation != OW_EXPECT_NOTHING;
    parsed->bad_expectation |= expectation == OW_EXPECT_UNSUPPORTED;
}

static void read_host(framing_headers *parsed, ow_str host) {
    parsed->host_count++;
    parsed->bad_host |= !ow_is_authority(host);
}

static void read_header(framing_headers *parsed, const ow_entry *header, bool is_request) {
    if (equals_token(header->name, OW_STR("content-length")))
        read_content_length(parsed, header->value);
    else if (equals_token(header->name, OW_STR("connection")))
        read_connection(parsed, header->value);
    else if (equals_token(header->name, OW_STR("transfer-encoding")))
        read_transfer_encoding(parsed, header->value);
    else if (is_request && equals_token(header->name, OW_STR("host")))
        read_host(parsed, header->value);
    else if (is_request && equals_token(header->name, OW_STR("expect")))
        read_expect(parsed, header->value);
    else if (!is_request && equals_token(header->name, OW_STR("content-encoding")))
        read_content_encoding(parsed, header->value);
    else if (!is_request && equals_token(header->name, OW_STR("keep-alive")))
        read_keep_alive(parsed, header->value);
}

static ow_h1_result check_framing(ow_h1_reader *reader, const framing_headers *parsed,
                                  bool is_request) {
    const ow_message_framing *framing = parsed->framing;
    if (parsed->bad_length)
        return ow_h1_set_error(reader, 400, "Content-Length is not one valid number");
    if (!parsed->has_codings)
        return OW_H1_DONE;
    if (framing->has_length)
        return ow_h1_set_error(reader, 400, "Content-Length conflicts with Transfer-Encoding");
    if (framing->http_1_0)
        return ow_h1_set_error(reader, 400, "HTTP/1.0 has no Transfer-Encoding");
    if (parsed->coded_after_chunked || (is_request && !framing->chunked))
        return ow_h1_set_error(reader, 400, "chunked must be the last transfer coding");
    if (parsed->unknown_coding || (is_request && framing->compression_count))
        return ow_h1_set_error(reader, 501, "the transfer coding is not supported");
    return OW_H1_DONE;
}

static ow_h1_result check_request(ow_h1_reader *reader, const framing_headers *parsed) {
    if (parsed->host_count > 1 || parsed->bad_host ||
        (!parsed->host_count && !parsed->framing->http_1_0))
        return ow_h1_set_error(reader, 400, "there must be one valid Host header");
    if (parsed->framing->http_1_0)
        parsed->framing->expects_continue = false;
    else if (parsed->bad_expectation)
        return ow_h1_set_error(reader, 417, OW_EXPECT_ERROR);
    return OW_H1_DONE;
}

ow_h1_result ow_h1_parse_framing(ow_h1_reader *reader, const ow_message *message, bool bodiless,
                                 ow_message_framing *framing) {
    bool is_request = reader->type == HTTP_REQUEST;
    *framing = (ow_message_framing){.http_1_0 = !reader->minor, .keep_alive_ms = OW_NO_TIMEOUT};
    framing_headers parsed = {.framing = framing};
    for (size_t i = 0; i < message->headers.count; i++)
        read_header(&parsed, &message->headers.items[i], is_request);
    framing->keep_alive = !parsed.has_close && (!framing->http_1_0 || parsed.has_keep_alive);

    if (!is_request && (bodiless || !ow_status_has_body(message->status))) {
        /* Its headers describe a body that is not sent. */
        *framing = (ow_message_framing){.keep_alive = framing->keep_alive,
                                        .keep_alive_ms = framing->keep_alive_ms,
                                        .has_length = true};
    } else if (check_framing(reader, &parsed, is_request) == OW_H1_ERROR ||
               (is_request && check_request(reader, &parsed) == OW_H1_ERROR)) {
        return OW_H1_ERROR;
    }

    reader->remaining = framing->length;
    reader->overhead = 0;
    reader->after_cr = false;
    if (framing->chunked) {
        reader->state = OW_H1_CHUNK_START;
    } else if (framing->has_length || is_request) {
        reader->state = OW_H1_IN_SIZED_BODY;
    } else {
        reader->state = OW_H1_UNTIL_CLOSE;
        framing->keep_alive = false;
    }
    return OW_H1_DONE;
}
