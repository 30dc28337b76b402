/* Follows Level 2 of the specification, which accepts all that Level 1 does. */
#include "http/trace_context.h"

#include "http/message.h"

enum { MAX_MEMBERS = 32, MAX_KEY_OR_VALUE_LENGTH = 256, LONG_MEMBER_LENGTH = 128 };

static bool is_lower_alnum(char c) {
    return ow_is_alnum(c) && ow_to_lower(c) == c;
}

/* Takes a field of exactly `digits` lower-case hexadecimal digits, and the dash after it. */
static bool take_field(ow_str *rest, size_t digits, uint64_t *words) {
    ow_str field = ow_str_cut(rest, '-');
    for (size_t i = 0; field.len == digits && i < digits; i++) {
        int digit = ow_hex_parse_digit(field.data[i]);
        if (digit < 0 || !is_lower_alnum(field.data[i]))
            return false;
        words[i / 16] = words[i / 16] << 4 | (uint64_t)digit;
    }
    return field.len == digits;
}

/* A later version may have more fields, and flags that mean something else. */
static bool read_traceparent(ow_str rest, ow_trace_context *context) {
    uint64_t version = 0, flags = 0;
    if (!take_field(&rest, 2, &version) || !take_field(&rest, 32, context->id) ||
        !take_field(&rest, 16, &context->parent_id) || !take_field(&rest, 2, &flags))
        return false;
    context->flags = (uint8_t)(flags & (OW_TRACE_SAMPLED | (version ? 0 : OW_TRACE_RANDOM)));
    return version != 0xff && (version || !rest.data) && (context->id[0] || context->id[1]) &&
           context->parent_id;
}

static ow_str get_key(ow_str member) {
    return ow_str_cut(&member, '=');
}

static bool is_valid_member(ow_str value) {
    ow_str key = ow_str_cut(&value, '=');
    bool valid = key.len && key.len <= MAX_KEY_OR_VALUE_LENGTH && is_lower_alnum(key.data[0]) &&
                 value.len && value.len <= MAX_KEY_OR_VALUE_LENGTH;
    for (size_t i = 0; valid && i < key.len; i++)
        valid = is_lower_alnum(key.data[i]) || ow_is_one_of(key.data[i], "_-*/@");
    for (size_t i = 0; valid && i < value.len; i++)
        valid = value.data[i] >= ' ' && value.data[i] <= '~' && value.data[i] != '=';
    return valid;
}

typedef struct {
    ow_str items[MAX_MEMBERS]; /* a dropped member is empty */
    size_t count;
    size_t size; /* with a comma after each */
} member_list;

/* Of two members with the same key, the first is newer and is kept. */
static bool add_members(member_list *members, ow_str list) {
    for (ow_str member; ow_header_take_element(&list, &member);) {
        if (members->count == MAX_MEMBERS || !is_valid_member(member))
            return false;
        for (size_t i = 0; member.len && i < members->count; i++)
            if (ow_str_equal(get_key(members->items[i]), get_key(member)))
                member.len = 0;
        members->items[members->count++] = member;
        members->size += member.len ? member.len + 1 : 0;
    }
    return true;
}

static void drop_from_end(member_list *members, size_t longer_than) {
    for (size_t i = members->count; i-- && members->size > OW_TRACESTATE_SIZE + 1;)
        if (members->items[i].len > longer_than) {
            members->size -= members->items[i].len + 1;
            members->items[i].len = 0;
        }
}

static ow_str read_tracestate(ow_entries headers, ow_arena *arena) {
    member_list members = {0};
    for (size_t i = 0; i < headers.count; i++)
        if (ow_str_equal_nocase(headers.items[i].name, OW_STR("tracestate")) &&
            !add_members(&members, headers.items[i].value))
            return OW_STR("");
    drop_from_end(&members, LONG_MEMBER_LENGTH);
    drop_from_end(&members, 0);
    ow_buf text = {0};
    for (size_t i = 0; i < members.count; i++) {
        if (text.len && members.items[i].len)
            ow_buf_add_char(&text, ',');
        ow_buf_add(&text, members.items[i]);
    }
    ow_str state = ow_buf_finish(&text, arena);
    return state.data ? state : OW_STR("");
}

bool ow_trace_context_read(ow_entries headers, ow_arena *arena, ow_trace_context *context) {
    ow_str parent = {0};
    size_t count = 0;
    for (size_t i = 0; i < headers.count; i++)
        if (ow_str_equal_nocase(headers.items[i].name, OW_STR("traceparent"))) {
            parent = headers.items[i].value;
            count++;
        }
    ow_trace_context parsed = {0};
    if (count != 1 || !read_traceparent(ow_str_trim(parent), &parsed))
        return false;
    parsed.state = read_tracestate(headers, arena);
    *context = parsed;
    return true;
}

ow_str ow_trace_id_write(char out[OW_TRACE_ID_SIZE], const ow_trace_context *context) {
    ow_hex_write(ow_hex_write(out, context->id[0]), context->id[1]);
    return (ow_str){out, OW_TRACE_ID_SIZE};
}

ow_str ow_traceparent_write(char out[OW_TRACEPARENT_SIZE], const ow_trace_context *context,
                            uint64_t parent_id) {
    char *at = mempcpy(out, "00-", 3);
    at += ow_trace_id_write(at, context).len;
    *at++ = '-';
    at = mempcpy(ow_hex_write(at, parent_id), "-0", 2);
    *at = (char)('0' + context->flags);
    return (ow_str){out, OW_TRACEPARENT_SIZE};
}
