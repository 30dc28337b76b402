/* Responding to a request.
 *
 * A handler sets one response, which is sent when it returns OW_OK; with none, 204 is sent. If it
 * returns an error, an error response replaces the response and its headers. Arguments are copied.
 * Once the request is cancelled, these functions are no-ops that return the cancellation status.
 * For streamed responses, see stream.h. */
#ifndef OUTWAIT_RESPONSE_H
#define OUTWAIT_RESPONSE_H

#include <outwait/client.h>
#include <outwait/request.h>

typedef struct ow_send_options {
    int status;               /* 200 by default; from 200 to 599 */
    const char *content_type; /* overrides the function's default */
} ow_send_options;

/* Responds with `text`, as text/plain; charset=utf-8 by default. */
#define ow_send_text(req, text, ...) ow_send_text_with(req, text, &(ow_send_options){__VA_ARGS__})
OW_API ow_status ow_send_text_with(ow_request *req, const char *text,
                                   const ow_send_options *options);

/* Responds with `json`, as application/json by default. */
#define ow_send_json(req, json, ...) ow_send_json_with(req, json, &(ow_send_options){__VA_ARGS__})
OW_API ow_status ow_send_json_with(ow_request *req, const ow_json *json,
                                   const ow_send_options *options);

/* Responds with `bytes`, as application/octet-stream by default. */
#define ow_send_bytes(req, bytes, ...)                                                             \
    ow_send_bytes_with(req, bytes, &(ow_send_options){__VA_ARGS__})
OW_API ow_status ow_send_bytes_with(ow_request *req, ow_str bytes, const ow_send_options *options);

/* Responds with the file `name` in `directory`, with the content type for its extension.
 * `name` may come from the client: it cannot escape the directory, and a hidden name or one that is
 * not a file returns OW_NOT_FOUND. A directory serves its index.html. Supports conditional and
 * range requests. Cache-Control is "no-cache" unless that header was already added. Suspends. */
#define ow_send_file(req, directory, name, ...)                                                    \
    ow_send_file_with(req, directory, name, &(ow_send_options){__VA_ARGS__})
OW_API ow_status ow_send_file_with(ow_request *req, const char *directory, const char *name,
                                   const ow_send_options *options);

typedef struct ow_redirect_options {
    int status;     /* 303 by default; or 301, 302, 307 or 308 */
    bool elsewhere; /* allows an absolute http:// or https:// URL */
} ow_redirect_options;

/* Redirects to `target`, an ow_url or an already encoded string. Anything other than a path on this
 * site fails the request with OW_BAD_INPUT, so `target` may come from the client.
 *     return ow_redirect(req, ow_url("/orders/{}", id)); */
#define ow_redirect(req, target, ...)                                                              \
    ow_redirect_with(req, OW_TARGET_(target), &(ow_redirect_options){__VA_ARGS__})
OW_API ow_status ow_redirect_with(ow_request *req, ow_target target,
                                  const ow_redirect_options *options);

/* Responds with `status` and no body. */
OW_API ow_status ow_send_status(ow_request *req, int status);

/* Adds a response header. A `value` that contains CR, LF or another control character fails the
 * request with OW_BAD_INPUT. Outwait generates Content-Length, Transfer-Encoding, Connection and
 * Date, and Content-Type is the `content_type` option: adding any of these is API misuse. */
OW_API ow_status ow_add_header(ow_request *req, const char *name, const char *value);

/* Returns the HTTP status of the current response, for use in hooks. */
OW_API int ow_response_code(const ow_request *req);

/* Fails the request with an HTTP `status` from 400 to 599 and a message that the client sees. Keeps
 * the headers added so far, and cancels the request's work. Returns an error to propagate.
 *     return ow_reject(req, 404, "no product has the id %s", id); */
OW_API OW_PRINTF(3, 4) ow_status ow_reject(ow_request *req, int status, const char *format, ...);

#endif
