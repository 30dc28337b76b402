/* The HTTP client, for named upstreams and absolute URLs. Each call is a future of the complete
 * response, or with `.stream` of its headers. */
#ifndef OUTWAIT_CLIENT_H
#define OUTWAIT_CLIENT_H

#include <outwait/future.h>
#include <outwait/json.h>

/* A remote service with its own connection pool and limits. See ow_app_upstream. */
typedef struct ow_upstream ow_upstream;

/* A URL or a path, with the values to substitute into it. */
typedef struct ow_target {
    const char *text;
    const ow_value *values; /* NULL if `text` is not a template */
    size_t count;
} ow_target;

/* Builds a target from a template and up to 64 strings or numbers. Each is percent-encoded and
 * replaces a `{}`. A NULL value, or an empty, `.` or `..` value in the path, fails the call with
 * OW_BAD_INPUT. The result is valid only in the enclosing block, so pass it directly to a call. */
#define ow_url(...) OW_TEXT_AND_VALUES_(ow_target, ow_value, OW_VALUE_ITEM_, __VA_ARGS__)

typedef struct ow_call_options {
    const char *method;         /* GET by default, or POST if there is a body */
    const ow_json *json;        /* a body, sent as application/json */
    const char *const *form;    /* a body, from ow_form_fields, sent as a URL-encoded form */
    ow_str body;                /* a raw body */
    const char *content_type;   /* of `body`; application/octet-stream by default */
    const char *const *headers; /* from ow_headers */
    int expect[4];              /* status codes that do not fail the call, such as 404 */
    bool expect_any;            /* no status code fails the call */
    int redirects;              /* maximum to follow before failing; 0 returns the first */
    bool stream;                /* settle after the headers; see ow_read_reply and ow_pipe */
    int64_t idle_ms;            /* with `stream`: the timeout for each chunk; 60 s by default */
    /* Concurrent identical GETs share one call, and its 2xx response for this long. The response's
     * JSON is then read-only. The stale periods are those of ow_cache_options. */
    int64_t cache_ttl_ms;
    int64_t stale_while_revalidate_ms;
    int64_t stale_if_error_ms;
    bool cache_refresh; /* first removes the cached response, as ow_cache_remove does */
} ow_call_options;

/* Alternating header names and values. A NULL value omits its header; a header that contains CR or
 * LF fails the call with OW_BAD_INPUT.
 *     .headers = ow_headers("Accept-Language", ow_header(req, "Accept-Language")) */
#define ow_headers(...) ((const char *const[]){__VA_ARGS__, NULL, NULL})

/* Alternating field names and values, which are percent-encoded. A NULL value omits its field.
 *     .form = ow_form_fields("grant_type", "refresh_token", "refresh_token", token) */
#define ow_form_fields(...) ow_headers(__VA_ARGS__)

/* Starts a GET of a path under the upstream's URL. The arguments are those of ow_url.
 *     ow_future *item = ow_get(catalog, "/items/{}?lang={}", id, language); */
#define ow_get(upstream, ...) ow_call_with(upstream, ow_url(__VA_ARGS__), NULL)

/* Starts a call with options. `path` is an ow_url, or a string that is already percent-encoded. All
 * arguments are copied.
 *     ow_call(orders, ow_url("/orders/{}", id), .method = "PUT", .json = order, .expect = {409}) */
#define ow_call(upstream, path, ...)                                                               \
    ow_call_with(upstream, OW_TARGET_(path), &(ow_call_options){__VA_ARGS__})
OW_API ow_future *ow_call_with(ow_upstream *upstream, ow_target path,
                               const ow_call_options *options);

/* Like ow_call, for an absolute http:// or https:// URL. Fails with OW_CONNECT_FAILED if the host
 * has only loopback, private or other non-public addresses that are not in
 * fetch.allowed_addresses. */
#define ow_fetch(url, ...) ow_fetch_with(OW_TARGET_(url), &(ow_call_options){__VA_ARGS__})
OW_API ow_future *ow_fetch_with(ow_target url, const ow_call_options *options);

/* Return the response's status code, first header called `name`, headers and decoded body. They are
 * available whenever a complete response arrived, even after OW_ERROR_REPLY; otherwise they are 0,
 * NULL or empty. They live as long as the future. A streamed response has its status code and
 * headers, but requesting its body, here or as JSON, is a misuse. */
OW_API int ow_result_code(const ow_future *call);
OW_API const char *ow_result_header(const ow_future *call, const char *name);
OW_API ow_entries ow_result_headers(const ow_future *call);
OW_API ow_str ow_result_body(const ow_future *call);

/* Returns the body as JSON; NULL if the call failed or its status (204, 304) has no body. Invalid
 * JSON fails the current scope with OW_BAD_REPLY, or returns NULL if the call is optional. */
OW_API ow_json *ow_result_json(ow_future *call);

/* Waits for the call, and reads the next chunk of its body. The chunk is valid until the next read,
 * and is empty once the body is complete. With `.stream`, backpressure pauses the server until a
 * chunk is requested, and `max_reply` does not apply. A buffered response is a single chunk.
 * Returns the failure of the call, even an optional one, or of the body. Only one task may read at
 * a time. Suspends. */
OW_API [[nodiscard]] ow_status ow_read_reply(ow_future *call, ow_str *chunk);

/* Discards the rest of a response, as the end of its scope would. Its status code and headers
 * remain readable. */
OW_API void ow_close_reply(ow_future *call);

#ifndef __cplusplus
static inline ow_target ow_target_same_(ow_target target) {
    return target;
}
static inline ow_target ow_target_text_(const char *text) {
    return (ow_target){text, NULL, 0};
}
#define OW_TARGET_(x) _Generic((x), ow_target: ow_target_same_, default: ow_target_text_)(x)
#endif

#endif
