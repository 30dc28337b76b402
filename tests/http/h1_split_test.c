/* However the bytes of a stream are divided into reads, the same messages are parsed.
 *
 * The streams are samples and seeded mutations of them, so most are malformed in some small way. */
#include "http/h1.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

enum { HEAD_LIMIT = 160, MUTATION_COUNT = 4000, MAX_STREAM_SIZE = 512 };

static const char *const requests[] = {
    "GET /a?b=c HTTP/1.1\r\nHost: a\r\nAccept:\t*/* \r\nEmpty:\r\n\r\n\r\nHEAD / HTTP/1.0\r\n\r\n",
    "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 5\r\nExpect: 100-continue\r\n\r\nhello"
    "PUT http://a/ HTTP/1.1\r\nHost: a\r\nConnection: close\r\nContent-Length: 0\r\n\r\n",
    "POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n"
    "3 ;a=\"b\"\r\nabc\r\nA\r\n0123456789\r\n0\r\nT: 1\r\n\r\nGET / HTTP/1.0\r\n\r\n",
    "GET / HTTP/1.1\r\nHost: a\r\nConnection: upgrade\r\nUpgrade: h2c\r\n\r\nBREW / HTTP/1.1\r\n\r\n",
    "GET /at-the-limit HTTP/1.1\r\nHost: a\r\nA: 0123456789012345678901234567890123456789"
    "0123456789012345678901234567890123456789012345678901234567890123456789012345\r\n\r\n",
};

static const char *const responses[] = {
    "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: 2\r\nA: b\r\n c\r\n\r\nhi",
    "HTTP/1.1 200\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n"
    "HTTP/1.1 304 Not Modified\r\nContent-Length: 9\r\n\r\nHTTP/1.0 200 OK\r\n\r\nto the end",
};

static uint64_t seed = 1;

static size_t random_below(size_t bound) {
    seed = seed * 6364136223846793005U + 1442695040888963407U;
    return (size_t)(seed >> 33) % bound;
}

/* A reader, and a transcript of everything that it has parsed. */
typedef struct {
    llhttp_type_t type;
    ow_h1_reader reader;
    ow_buf transcript;
    bool in_body, rejected;
} recorder;

static void record_head(recorder *self, const ow_message *message,
                        const ow_message_framing *framing) {
    if (self->type == HTTP_REQUEST) {
        assert_true(ow_is_header_value(message->target));
        ow_buf_printf(&self->transcript, "%s %s", message->method, message->target.data);
    } else {
        ow_buf_printf(&self->transcript, "%d", message->status);
    }
    for (size_t i = 0; i < message->headers.count; i++) {
        ow_entry header = message->headers.items[i];
        if (!ow_is_token(header.name) || !ow_is_header_value(header.value))
            fail_msg("accepted the header \"%s: %s\"", header.name.data, header.value.data);
        ow_buf_printf(&self->transcript, " [%s=%s]", header.name.data, header.value.data);
    }
    ow_buf_printf(&self->transcript, " %s <", framing->keep_alive ? "keep" : "close");
}

static ow_h1_result read_head(recorder *self, ow_str *input) {
    ow_str head;
    ow_h1_result result = ow_h1_read_head(&self->reader, self->type, HEAD_LIMIT, input, &head);
    if (result != OW_H1_DONE)
        return result;
    ow_arena arena = {0};
    ow_message message;
    ow_message_framing framing;
    result = ow_h1_parse_head(&self->reader, head, false, &arena, &message, &framing);
    self->in_body = result == OW_H1_DONE;
    if (self->in_body)
        record_head(self, &message, &framing);
    ow_arena_release(&arena);
    return result;
}

static ow_h1_result read_body(recorder *self, ow_str *input) {
    ow_str chunk;
    ow_h1_result result = ow_h1_read_body(&self->reader, input, &chunk);
    ow_buf_add(&self->transcript, chunk);
    self->in_body = result != OW_H1_DONE;
    if (!self->in_body)
        ow_buf_add(&self->transcript, OW_STR("> "));
    return result;
}

/* Each read has its own allocation, so that a sanitizer detects a pointer into an earlier read. */
static void feed_bytes(recorder *self, ow_str bytes) {
    char *copy = malloc(bytes.len);
    ow_str input = {memcpy(copy, bytes.data, bytes.len), bytes.len};
    while (input.len && !self->rejected) {
        ow_h1_result result = self->in_body ? OW_H1_NEED_MORE : read_head(self, &input);
        if (self->in_body)
            result = read_body(self, &input);
        self->rejected = result == OW_H1_ERROR;
        if (self->rejected)
            ow_buf_printf(&self->transcript, "refused %d", self->reader.error_status);
    }
    free(copy);
}

/* Reads `first_read_size` bytes, and then from 1 to `max_read_size` at a time. */
static ow_buf parse_stream(llhttp_type_t type, ow_str stream, size_t first_read_size,
                           size_t max_read_size) {
    recorder self = {.type = type};
    for (size_t size = first_read_size; stream.len; size = 1 + random_below(max_read_size)) {
        size = OW_MIN(size, stream.len);
        feed_bytes(&self, (ow_str){stream.data, size});
        stream = ow_str_skip(stream, size);
    }
    ow_h1_reset(&self.reader);
    ow_buf_add_char(&self.transcript, '\0');
    return self.transcript;
}

static void assert_same_transcript(llhttp_type_t type, ow_str stream, size_t first_read_size,
                                   size_t max_read_size) {
    ow_buf unsplit = parse_stream(type, stream, stream.len, 1);
    ow_buf split = parse_stream(type, stream, first_read_size, max_read_size);
    if (!ow_str_equal(ow_buf_as_str(&unsplit), ow_buf_as_str(&split)))
        fail_msg("%.*s\nwhole: %s\nsplit: %s", OW_STR_ARGS(stream), unsplit.data, split.data);
    ow_buf_free(&unsplit);
    ow_buf_free(&split);
}

/* Replaces, inserts or removes one byte. Returns the new length. */
static size_t mutate_byte(char *text, size_t len) {
    static const char bytes[] = "\r\n\r\n \t:;,0159aF/\0\x7f\x80";
    size_t offset = random_below(len), removed = random_below(2),
           added = removed ? random_below(2) : 1;
    memmove(text + offset + added, text + offset + removed, len - offset - removed);
    if (added)
        text[offset] = bytes[random_below(sizeof bytes - 1)];
    return len + added - removed;
}

static void check_sample(llhttp_type_t type, ow_str sample) {
    for (size_t first_read_size = 1; first_read_size < sample.len; first_read_size++)
        assert_same_transcript(type, sample, first_read_size, MAX_STREAM_SIZE);
    for (int i = 0; i < MUTATION_COUNT; i++) {
        char text[MAX_STREAM_SIZE];
        ow_str mutated = {memcpy(text, sample.data, sample.len), sample.len};
        for (size_t changes = 1 + random_below(3); changes; changes--)
            mutated.len = mutate_byte(text, mutated.len);
        assert_same_transcript(type, mutated, 1, 1);
        assert_same_transcript(type, mutated, 1 + random_below(mutated.len), 40);
    }
}

static void the_transcript_shows_what_was_sent(void **) {
    ow_buf transcript = parse_stream(HTTP_REQUEST, ow_str_of(requests[2]), 1, 1);
    assert_string_equal(transcript.data, "POST / [Host=a] [Transfer-Encoding=chunked] keep "
                                         "<abc0123456789> GET / close <> ");
    ow_buf_free(&transcript);
}

static void any_split_of_requests_gives_the_same_result(void **) {
    for (size_t i = 0; i < OW_ARRAY_SIZE(requests); i++)
        check_sample(HTTP_REQUEST, ow_str_of(requests[i]));
}

static void any_split_of_responses_gives_the_same_result(void **) {
    for (size_t i = 0; i < OW_ARRAY_SIZE(responses); i++)
        check_sample(HTTP_RESPONSE, ow_str_of(responses[i]));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_transcript_shows_what_was_sent),
        cmocka_unit_test(any_split_of_requests_gives_the_same_result),
        cmocka_unit_test(any_split_of_responses_gives_the_same_result),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
