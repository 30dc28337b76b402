/* Percent-encoding and queries: what is encoded decodes to itself, and has no special byte. */
#include "format/form/urlencoded.h"
#include "fuzz/fuzz.h"
#include "http/message.h"

SEEDS(SEED("a=b&c=d+e%20f&&=&g&h==%4"), SEED("%00%ff%C3%a9=%%zz%2"), SEED("/a/%2e%2E/./b?c#d"));

static ow_str encode_text(ow_str text, ow_arena *arena) {
    ow_buf out = {0};
    ow_percent_encode(&out, text);
    for (size_t i = 0; i < out.len; i++)
        REQUIRE(ow_is_alnum(out.data[i]) || ow_is_one_of(out.data[i], "-._~%"));
    return ow_buf_finish(&out, arena);
}

static ow_str rewrite_query(ow_str query, ow_arena *arena, ow_buf *transcript) {
    ow_entries pairs;
    REQUIRE(ow_urlencoded_parse(arena, query, &pairs) == OW_OK);
    fuzz_append_entries(transcript, pairs);
    ow_buf out = {0};
    for (size_t i = 0; i < pairs.count; i++)
        ow_buf_printf(&out, "%s=%s&", encode_text(pairs.items[i].name, arena).data,
                      encode_text(pairs.items[i].value, arena).data);
    return ow_buf_finish(&out, arena);
}

static bool decodes_to_a_dot_segment(ow_str path, ow_arena *arena) {
    while (path.len) {
        ow_str segment = ow_percent_decode(arena, ow_str_cut(&path, '/'), false);
        if (ow_str_equal(segment, OW_STR(".")) || ow_str_equal(segment, OW_STR("..")))
            return true;
    }
    return false;
}

void fuzz(ow_str input, ow_arena *arena) {
    REQUIRE_SAME(ow_percent_decode(arena, encode_text(input, arena), fuzz_random_below(2)), input);
    REQUIRE(ow_percent_decode(arena, input, true).len <= input.len);
    REQUIRE(!decodes_to_a_dot_segment(input, arena) || ow_has_dot_segment(input));

    ow_buf first = {0}, second = {0};
    rewrite_query(rewrite_query(input, arena, &first), arena, &second);
    REQUIRE_SAME(ow_buf_finish(&first, arena), ow_buf_finish(&second, arena));
}
