/* HTTP messages and the rules of RFC 9110 that hold for every version of the protocol. */
#pragma once

#include "base/str.h"

/* A request or a response as it was received. Every string is followed by a NUL. */
typedef struct ow_message {
    const char *method; /* a request's; static */
    ow_str target;      /* a request's */
    int status;         /* a response's */
    bool can_upgrade;   /* a request came by HTTP/1.1, and so may ask for another protocol */
    ow_entries headers;
    ow_str body;
} ow_message;

/* The first value of that name, or NULL. */
const char *ow_headers_find(ow_entries headers, const char *name);

/* Takes the next element from a comma-separated value, skipping empty ones. False at the end. */
bool ow_header_take_element(ow_str *list, ow_str *element);

/* Parses the value of a Content-Length header. False, with `*length` unchanged, if it is invalid.
 */
bool ow_content_length_parse(ow_str value, uint64_t *length);

/* The value of the first Content-Length header, or `fallback` if it is missing or invalid. */
uint64_t ow_headers_get_content_length(ow_entries headers, uint64_t fallback);

typedef enum ow_expectation : uint8_t {
    OW_EXPECT_NOTHING,
    OW_EXPECT_CONTINUE,    /* the client waits for 100 Continue before it sends the body */
    OW_EXPECT_UNSUPPORTED, /* respond with 417 and OW_EXPECT_ERROR */
} ow_expectation;

#define OW_EXPECT_ERROR "only Expect: 100-continue is supported"

/* Parses the value of an Expect header (RFC 9110, section 10.1.1). */
ow_expectation ow_expectation_parse(ow_str value);

/* Whether `text` may be a method or a header's name. */
bool ow_is_token(ow_str text);

/* Whether `text` may be a header's value: it holds no control character but tab. */
bool ow_is_header_value(ow_str text);

/* Whether `text` has only the characters of a host and port. */
bool ow_is_authority(ow_str text);

/* Whether a header decides how a message is framed, so that only the codec may write it. */
bool ow_is_framing_header(ow_str name);

/* Whether a header is always hop-by-hop (RFC 9110, section 7.6.1). */
bool ow_is_hop_by_hop_header(ow_str name);

/* Whether a path has a `.` or `..` segment, percent-encoded or not. */
bool ow_has_dot_segment(ow_str path);

/* A safe method changes nothing, and an idempotent one may be repeated. */
bool ow_method_is_safe(const char *method);
bool ow_method_is_idempotent(const char *method);

static inline bool ow_status_has_body(int status) {
    return status >= 200 && status != 204 && status != 304;
}

static inline bool ow_status_is_redirect(int status) {
    return status == 301 || status == 302 || status == 303 || status == 307 || status == 308;
}

/* "Not Found"; "" for a status that has no registered name. */
ow_str ow_status_get_reason_phrase(int status);
