/* Reading a request. Unless it is streamed, the body has arrived before the handler runs.
 *
 * Results live as long as the request. A function that *rejects* the request responds with 400 and
 * the reason, and cancels the scope, so the handler needs no error check. */
#ifndef OUTWAIT_REQUEST_H
#define OUTWAIT_REQUEST_H

#include <outwait/json.h>

typedef struct ow_request ow_request;

/* Returns the method, such as "GET". */
OW_API const char *ow_method(const ow_request *req);

/* Returns the raw path, still percent-encoded, without the query string. */
OW_API const char *ow_path(const ow_request *req);

/* Returns the decoded route parameter `{name}`. A name that is not in the route is API misuse. */
OW_API const char *ow_param(ow_request *req, const char *name);

/* Return the first value named `name`, or NULL. Header names are case-insensitive. Query and form
 * values are decoded, and one that contains NUL rejects the request. Cookie values are not decoded,
 * but surrounding quotes are stripped. A form is an application/x-www-form-urlencoded body, or the
 * text fields of multipart/form-data (see upload.h). */
OW_API const char *ow_header(const ow_request *req, const char *name);
OW_API const char *ow_query(ow_request *req, const char *name);
OW_API const char *ow_form(ow_request *req, const char *name);
OW_API const char *ow_cookie(ow_request *req, const char *name);

/* Return all entries, in order, including duplicates. */
OW_API ow_entries ow_all_headers(const ow_request *req);
OW_API ow_entries ow_all_query(ow_request *req);
OW_API ow_entries ow_all_form(ow_request *req);
OW_API ow_entries ow_all_cookies(ow_request *req);

/* Returns an integer query parameter, or `fallback` if it is missing or empty. Any other value that
 * is not an integer in `min`..`max` rejects the request, and returns `fallback`. */
OW_API int64_t ow_query_int(ow_request *req, const char *name, int64_t fallback, int64_t min,
                            int64_t max);

/* Returns the raw body. A multipart body over `upload.spool_over` is not in memory, so calling this
 * for one is API misuse; ow_raw_body works for any body. */
OW_API ow_str ow_body(const ow_request *req);

/* Returns the body parsed as JSON. Invalid JSON rejects the request, and returns NULL. */
OW_API ow_json *ow_body_json(ow_request *req);

/* Returns whether the Accept header lists text/html, as a browser's page request does. A response
 * that depends on this should have `Vary: Accept`. */
OW_API bool ow_wants_page(const ow_request *req);

/* Return the request's arrival time on the ow_now_ms clock; the time elapsed since; and how much of
 * that its code occupied a thread (event loop or thread pool). Call the last two only from the
 * request's own code. */
OW_API int64_t ow_arrived_ms(const ow_request *req);
OW_API double ow_elapsed_ms(const ow_request *req);
OW_API double ow_blocked_ms(const ow_request *req);

/* Returns the id used in the request's log lines and X-Request-Id: 16 hexadecimal digits. */
OW_API const char *ow_request_id(ow_request *req);

/* Returns the trace id, sampled or not: 32 hexadecimal digits, or "" if tracing is disabled. */
OW_API const char *ow_trace_id(ow_request *req);

/* Sets the deadline to `ms` after the request's arrival, extending or shortening it. Zero expires
 * immediately, and OW_NO_TIMEOUT removes it. For a safe method, the caller's Outwait-Timeout caps
 * it. */
OW_API void ow_set_timeout(ow_request *req, int64_t ms);

#endif
