/* The values of headers: cookies, the session's seal, dates, ranges, and proxies' lists. Each line
 * of the input is tried as each of them. */
#include "format/cookie.h"
#include "fuzz/fuzz.h"
#include "http/conditions.h"
#include "http/forwarded.h"
#include "web/security/session_seal.h"

SEEDS(
    SEED("a=b; c=\"d e\";; =f; g ; h==\"\nAQAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"
         "AAAAAAAAAAAAAA="),
    SEED("Sun, 06 Nov 1994 08:49:37 GMT\nSunday, 06-Nov-94 08:49:60 GMT\nSun Feb  6 08:49:37 2000"),
    SEED(
        "bytes=0-99\n\"000000000000002a\"\nbytes=-5\nbytes=18446744073709551615-, 1-2\nW/\"a\", *"),
    SEED("for=192.0.2.1:80;proto=https, for=\"[2001:db8::1]:1\";host=\"a\\\",b\"\n::1, unknown"));

static ow_entries parse_cookies(ow_str value, ow_arena *arena) {
    ow_entries cookies;
    ow_entry header = {OW_STR("Cookie"), value};
    REQUIRE(ow_cookies_parse(arena, (ow_entries){&header, 1}, &cookies) == OW_OK);
    return cookies;
}

static ow_str append_suffix(ow_str text, const char *suffix, ow_arena *arena) {
    ow_buf out = {0};
    ow_buf_printf(&out, "%s%s", text.data, suffix);
    return ow_buf_finish(&out, arena);
}

static void check_cookies_round_trip_in_isolation(ow_str value, ow_arena *arena) {
    ow_entries cookies = parse_cookies(value, arena);
    ow_buf rewritten = {0}, first = {0}, second = {0};
    for (size_t i = 0; i < cookies.count; i++)
        ow_buf_printf(&rewritten, "%s=\"%s\"; ", cookies.items[i].name.data,
                      cookies.items[i].value.data);
    fuzz_append_entries(&first, cookies);
    fuzz_append_entries(&second, parse_cookies(ow_buf_finish(&rewritten, arena), arena));
    REQUIRE_SAME(ow_buf_finish(&first, arena), ow_buf_finish(&second, arena));

    ow_entries more = parse_cookies(append_suffix(value, "; next=door", arena), arena);
    REQUIRE(more.count == cookies.count + 1);
    REQUIRE_SAME(more.items[cookies.count].value, OW_STR("door"));
}

static void check_only_unmodified_seal_opens(ow_str value, ow_arena *arena) {
    ow_str key = OW_STR("0123456789abcdef0123456789abcdef"), name = OW_STR("session");
    ow_session_payload opened;
    REQUIRE(ow_session_unseal(arena, key, name, value, &opened) == OW_BAD_INPUT);

    ow_str sealed = ow_str_of(ow_session_seal(arena, key, name, (ow_session_payload){42, value}));
    REQUIRE(ow_session_unseal(arena, key, name, sealed, &opened) == OW_OK &&
            opened.expires_ms == 42);
    REQUIRE_SAME(opened.content, value);

    char *modified = ow_arena_copy(arena, sealed);
    size_t offset = fuzz_random_below(sealed.len);
    modified[offset] = (char)(modified[offset] ^ (char)(1 + fuzz_random_below(127)));
    REQUIRE(ow_session_unseal(arena, key, name, (ow_str){modified, sealed.len}, &opened) ==
            OW_BAD_INPUT);
}

static void check_date_round_trip(ow_str value) {
    time_t parsed, reparsed;
    char text[OW_DATE_SIZE];
    if (!ow_date_read(value.data, &parsed) || parsed < 0)
        return;
    ow_date_write(text, parsed);
    REQUIRE(ow_date_read(text, &reparsed) && reparsed == parsed);
}

static void check_range_is_within_file(ow_str range, ow_str condition) {
    static const char *const names[] = {"If-Range", "If-Match", "If-None-Match",
                                        "If-Modified-Since", "If-Unmodified-Since"};
    static const uint64_t sizes[] = {0, 1, 100, INT64_MAX};
    ow_validators validators = ow_validators_from_hash(42);
    ow_validators_set_date(&validators, 784111777);
    ow_entry headers[] = {{OW_STR("Range"), range},
                          {ow_str_of(names[fuzz_random_below(OW_ARRAY_SIZE(names))]), condition}};
    ow_message request = {.method = "GET", .headers = {headers, 1 + fuzz_random_below(2)}};
    uint64_t size = sizes[fuzz_random_below(OW_ARRAY_SIZE(sizes))];
    ow_range_result result = ow_evaluate_preconditions(&request, &validators, size);
    if (result.status == 206)
        REQUIRE(result.length && result.offset < size && result.length <= size - result.offset);
    else if (result.status == 200)
        REQUIRE(!result.offset && result.length == size);
    else
        REQUIRE(result.status == 304 || result.status == 412 || result.status == 416);
}

static void check_client_cannot_alter_proxy_element(ow_str value, ow_arena *arena) {
    ow_entry header = {OW_STR("Forwarded"),
                       append_suffix(value, ", for=\"[::1]:80\";by=_a", arena)};
    ow_forwarded_iterator hops = {.headers = {&header, 1}, .name = header.name};
    ow_str element;
    REQUIRE(ow_forwarded_take_last(&hops, &element));
    REQUIRE_SAME(ow_forwarded_get_parameter(element, OW_STR("for")), OW_STR("[::1]:80"));
    for (ow_ip ip; ow_forwarded_take_last(&hops, &element);) {
        REQUIRE(element.len && element.len <= value.len);
        (void)ow_forwarded_parse_node(element, &ip);
        (void)ow_forwarded_parse_node(ow_forwarded_get_parameter(element, OW_STR("for")), &ip);
    }
}

void fuzz(ow_str input, ow_arena *arena) {
    ow_str previous = OW_STR("");
    for (int line_count = 0; input.len && line_count < 5; line_count++) {
        ow_str value = ow_str_trim(ow_str_cut(&input, '\n'));
        if (!ow_is_header_value(value))
            continue;
        value.data = ow_arena_copy(arena, value);
        check_cookies_round_trip_in_isolation(value, arena);
        check_only_unmodified_seal_opens(value, arena);
        check_date_round_trip(value);
        check_range_is_within_file(previous, value);
        check_range_is_within_file(value, previous);
        check_client_cannot_alter_proxy_element(value, arena);
        previous = value;
    }
}
