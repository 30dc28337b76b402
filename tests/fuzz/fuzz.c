/* Runs a target on one input, whichever engine chose it. */
#include "fuzz/fuzz.h"

#include "http/message.h"
#include "support/random.h"

#include <stdio.h>
#include <stdlib.h>

static uint64_t random_state;
static char *chunk;

void fuzz_print_bytes(ow_str bytes) {
    fputc('"', stderr);
    for (size_t i = 0; i < bytes.len; i++) {
        char c = bytes.data[i];
        if (ow_is_one_of(c, "\r\n\"\\"))
            fprintf(stderr, "\\%c", c == '\r' ? 'r' : c == '\n' ? 'n' : c);
        else
            fprintf(stderr, c >= ' ' && c <= '~' ? "%c" : "\\%03o", (unsigned char)c);
    }
    fputs("\"\n", stderr);
}

void fuzz_fail(const char *condition, const char *file, int line) {
    fprintf(stderr, "%s:%d: requirement failed: %s\n", file, line, condition);
    abort();
}

void fuzz_compare(ow_str a, ow_str b, const char *file, int line) {
    if (ow_str_equal(a, b))
        return;
    fuzz_print_bytes(a);
    fuzz_print_bytes(b);
    fuzz_fail("the two values above are equal", file, line);
}

size_t fuzz_random_below(size_t bound) {
    return random_next(&random_state, bound);
}

ow_str fuzz_take_chunk(ow_str *rest, bool split) {
    size_t size =
        split ? 1 + fuzz_random_below(fuzz_random_below(2) ? 2 : 8 + rest->len / 4) : rest->len;
    size = OW_MIN(size, rest->len);
    free(chunk);
    chunk = memcpy(malloc(size), rest->data, size);
    *rest = ow_str_skip(*rest, size);
    return (ow_str){chunk, size};
}

void fuzz_append_entries(ow_buf *transcript, ow_entries entries) {
    for (size_t i = 0; i < entries.count; i++) {
        ow_entry entry = entries.items[i];
        REQUIRE(!entry.name.data[entry.name.len] && !entry.value.data[entry.value.len]);
        ow_buf_printf(transcript, "\n%zu %zu ", entry.name.len, entry.value.len);
        ow_buf_add(transcript, entry.name);
        ow_buf_add(transcript, entry.value);
    }
}

void fuzz_require_valid_headers(ow_entries headers) {
    for (size_t i = 0; i < headers.count; i++)
        REQUIRE(ow_is_token(headers.items[i].name) && ow_is_header_value(headers.items[i].value));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    random_state = 0;
    for (size_t i = 0; i < size; i++)
        random_state = random_state * 31 + data[i];
    ow_arena arena = {0};
    fuzz((ow_str){(const char *)data, size}, &arena);
    ow_arena_release(&arena);
    free(chunk);
    chunk = NULL;
    return 0;
}
