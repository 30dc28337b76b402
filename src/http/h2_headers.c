/* Converts headers between nghttp2's fields and ow_entries. */
#include "http/h2.h"

#include "http/message.h"

void ow_h2_add_header(ow_buf *fields, ow_str name, ow_str value) {
    nghttp2_nv field = ow_h2_make_field(name, ow_str_trim(value));
    if (!ow_is_hop_by_hop_header(name))
        ow_buf_add(fields, (ow_str){(const char *)&field, sizeof field});
}

static void append_header(ow_h2_headers *headers, ow_str name, ow_str value) {
    ow_buf_add(&headers->text, name);
    ow_buf_add_char(&headers->text, '\0');
    ow_buf_add(&headers->text, value);
    ow_buf_add_char(&headers->text, '\0');
    headers->count++;
}

void ow_h2_headers_add(ow_h2_headers *headers, ow_str name, ow_str value) {
    if (!ow_str_equal(name, OW_STR("cookie"))) {
        append_header(headers, name, value);
        return;
    }
    if (headers->cookies.len)
        ow_buf_add(&headers->cookies, OW_STR("; "));
    ow_buf_add(&headers->cookies, value);
}

bool ow_h2_headers_finish(ow_h2_headers *headers, ow_arena *arena, ow_entries *entries) {
    if (headers->cookies.len)
        append_header(headers, OW_STR("cookie"), ow_buf_as_str(&headers->cookies));
    size_t count = headers->count;
    bool is_complete = !headers->text.failed && !headers->cookies.failed;
    ow_entry *items = ow_arena_alloc(arena, count * sizeof *items + headers->text.len);
    *entries = (ow_entries){items, is_complete && items ? count : 0};
    if (items && entries->count) {
        const char *next = memcpy(items + count, headers->text.data, headers->text.len);
        for (size_t i = 0; i < count; i++) {
            items[i].name = ow_str_take_packed(&next);
            items[i].value = ow_str_take_packed(&next);
        }
    }
    ow_h2_headers_free(headers);
    return is_complete && items;
}

void ow_h2_headers_free(ow_h2_headers *headers) {
    ow_buf_free(&headers->text);
    ow_buf_free(&headers->cookies);
    headers->count = 0;
}
