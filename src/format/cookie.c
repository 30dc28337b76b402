/* Cookies, read in two passes: one to count them, and one to copy them. */
#include "format/cookie.h"

#include "base/str.h"

typedef struct cursor {
    ow_entries headers;
    size_t next_header;
    ow_str rest; /* of the header being read */
} cursor;

static ow_entry split_cookie(ow_str pair) {
    ow_str first = ow_str_trim(ow_str_cut(&pair, '='));
    if (!pair.data)
        return (ow_entry){OW_STR(""), ow_str_unquote(first)};
    return (ow_entry){first, ow_str_unquote(ow_str_trim(pair))};
}

/* False at the end. Skips a cookie that has neither name nor value. */
static bool read_next_cookie(cursor *at, ow_entry *cookie) {
    while (at->rest.len || at->next_header < at->headers.count) {
        if (at->rest.len) {
            *cookie = split_cookie(ow_str_cut(&at->rest, ';'));
            if (cookie->name.len || cookie->value.len)
                return true;
        } else {
            const ow_entry *header = &at->headers.items[at->next_header++];
            if (ow_str_equal_nocase(header->name, OW_STR("cookie")))
                at->rest = header->value;
        }
    }
    return false;
}

static bool copy_to_arena(ow_arena *arena, ow_str *text) {
    text->data = ow_arena_copy(arena, *text);
    return text->data != NULL;
}

ow_status ow_cookies_parse(ow_arena *arena, ow_entries headers, ow_entries *cookies) {
    *cookies = (ow_entries){NULL, 0};
    size_t count = 0;
    ow_entry cookie;
    for (cursor at = {.headers = headers}; read_next_cookie(&at, &cookie);)
        count++;
    if (!count)
        return OW_OK;
    ow_entry *items = ow_arena_alloc(arena, count * sizeof *items);
    if (!items)
        return OW_NO_MEMORY;

    ow_entry *item = items;
    for (cursor at = {.headers = headers}; read_next_cookie(&at, &cookie); *item++ = cookie)
        if (!copy_to_arena(arena, &cookie.name) || !copy_to_arena(arena, &cookie.value))
            return OW_NO_MEMORY;
    *cookies = (ow_entries){items, count};
    return OW_OK;
}
