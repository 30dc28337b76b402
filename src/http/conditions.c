/* Evaluates preconditions, in the order of RFC 9110, section 13.2.2, and then the range. */
#include "http/conditions.h"

#include <stdckdint.h>

ow_validators ow_validators_from_hash(uint64_t hash) {
    ow_validators validators = {.etag = "\"0000000000000000\""};
    ow_hex_write(validators.etag + 1, hash);
    return validators;
}

void ow_validators_set_date(ow_validators *validators, time_t modified) {
    /* time() lags the clock that stamps files, and is the one that the Date header shows. */
    time_t now = time(NULL);
    validators->modified = OW_MAX(OW_MIN(modified, now), 0);
    ow_date_write(validators->date, validators->modified);
}

/* The value of a header that cannot be a list: NULL if it is absent, and "" if it is repeated. */
static const char *get_singleton_header(ow_entries headers, ow_str name) {
    const char *value = NULL;
    for (size_t i = 0; i < headers.count; i++)
        if (ow_str_equal_nocase(headers.items[i].name, name))
            value = value ? "" : headers.items[i].value.data;
    return value;
}

/* Our ETags contain no comma, so an ETag split at a comma cannot match by mistake. */
static bool contains_etag(ow_str list, const char *etag, bool allow_weak) {
    if (ow_str_equal(list, OW_STR("*")))
        return true;
    for (ow_str tag; ow_header_take_element(&list, &tag);) {
        if (allow_weak && tag.len > 2 && !memcmp(tag.data, "W/", 2))
            tag = ow_str_skip(tag, 2);
        if (ow_str_equal(tag, ow_str_of(etag)))
            return true;
    }
    return false;
}

typedef enum { CONDITION_ABSENT, CONDITION_UNCHANGED, CONDITION_CHANGED } comparison;

static comparison compare_etag(ow_entries headers, ow_str name, const char *etag, bool allow_weak) {
    comparison found = CONDITION_ABSENT;
    for (size_t i = 0; i < headers.count && found != CONDITION_UNCHANGED; i++)
        if (ow_str_equal_nocase(headers.items[i].name, name))
            found = contains_etag(headers.items[i].value, etag, allow_weak) ? CONDITION_UNCHANGED
                                                                            : CONDITION_CHANGED;
    return found;
}

static comparison compare_date(ow_entries headers, ow_str name, const ow_validators *validators) {
    const char *text = get_singleton_header(headers, name);
    time_t since = 0;
    if (!text || !*validators->date || !ow_date_read(text, &since))
        return CONDITION_ABSENT;
    return validators->modified > since ? CONDITION_CHANGED : CONDITION_UNCHANGED;
}

static int check_conditions(ow_entries headers, const ow_validators *validators) {
    comparison required = compare_etag(headers, OW_STR("If-Match"), validators->etag, false);
    if (required == CONDITION_ABSENT)
        required = compare_date(headers, OW_STR("If-Unmodified-Since"), validators);
    if (required == CONDITION_CHANGED)
        return 412;
    comparison cached = compare_etag(headers, OW_STR("If-None-Match"), validators->etag, true);
    if (cached == CONDITION_ABSENT)
        cached = compare_date(headers, OW_STR("If-Modified-Since"), validators);
    return cached == CONDITION_UNCHANGED ? 304 : 200;
}

static bool check_if_range(ow_entries headers, const ow_validators *validators) {
    const char *version = get_singleton_header(headers, OW_STR("If-Range"));
    time_t date = 0;
    return !version || !strcmp(version, validators->etag) ||
           (*validators->date && ow_date_read(version, &date) && date == validators->modified);
}

/* Saturates on overflow, past the end of any file. Empty `text` leaves `*position` unchanged. */
static bool read_position(ow_str text, uint64_t *position) {
    uint64_t number = 0;
    for (size_t i = 0; i < text.len; i++) {
        if (!ow_is_digit(text.data[i]))
            return false;
        if (ckd_mul(&number, number, 10) || ckd_add(&number, number, text.data[i] - '0'))
            number = UINT64_MAX;
        *position = number;
    }
    return true;
}

static ow_range_result select_range(ow_str range, uint64_t size) {
    const ow_range_result full_content = {200, 0, size};
    ow_str to = range, from = ow_str_cut(&to, '-');
    uint64_t first = 0, last = UINT64_MAX;
    if (!to.data || (!from.len && !to.len) || !read_position(from, &first) ||
        !read_position(to, &last) || last < first)
        return full_content;
    if (!from.len) {
        if (last && !size) /* it can be satisfied, but no Content-Range can express it */
            return full_content;
        first = size - OW_MIN(last, size);
        last = UINT64_MAX;
    }
    if (first >= size)
        return (ow_range_result){416};
    return (ow_range_result){206, first, OW_MIN(last, size - 1) - first + 1};
}

ow_range_result ow_evaluate_preconditions(const ow_message *request,
                                          const ow_validators *validators, uint64_t size) {
    int status = check_conditions(request->headers, validators);
    if (status != 200)
        return (ow_range_result){status};
    const ow_range_result full_content = {200, 0, size};
    const char *header = get_singleton_header(request->headers, OW_STR("Range"));
    if (!header || strcmp(request->method, "GET") != 0 ||
        !check_if_range(request->headers, validators))
        return full_content;
    ow_str ranges = ow_str_of(header), range, another;
    if (!ow_str_equal_nocase(ow_str_cut(&ranges, '='), OW_STR("bytes")) ||
        !ow_header_take_element(&ranges, &range) || ow_header_take_element(&ranges, &another))
        return full_content;
    return select_range(range, size);
}
