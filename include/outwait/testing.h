/* The test kit: in-process requests to an application, with mock upstreams and virtual time. No
 * socket is opened, and a 45 s timeout expires instantly. */
#ifndef OUTWAIT_TESTING_H
#define OUTWAIT_TESTING_H

#include <outwait/app.h>

/* Replaces ow_app_new in tests. It reads no flags, environment or configuration file, so settings
 * come only from ow_app_default. Sessions get a random key, and SQLite databases are in memory. */
OW_API ow_app *ow_test_app(void);

/* Replaces ow_app_run in tests: validates the configuration (upstreams need no URL), runs the start
 * hooks, and then runs `fn(arg)` as a task. Stops and frees the application. Returns the status of
 * `fn` or of a failed hook, or OW_MISUSE for an invalid declaration or setting. Blocks.
 *
 * There is one event loop, on virtual time (see ow_run_options). `fn` times out after one virtual
 * day. */
OW_API [[nodiscard]] ow_status ow_test_run(ow_app *app, ow_task_fn *fn, void *arg);

/* Sends a request to the application. The arguments and the future are those of ow_call, except
 * that no HTTP status fails it. Cancelling the future simulates a client disconnect.
 *     ow_future *response = ow_test_request("/orders", .json = order); */
#define ow_test_request(path, ...)                                                                 \
    ow_test_request_with(OW_TARGET_(path), &(ow_call_options){__VA_ARGS__})
OW_API ow_future *ow_test_request_with(ow_target path, const ow_call_options *options);

/* Returns a Cookie header value that signs a request in as `user`.
 *     ow_test_request("/account", .headers = ow_headers("Cookie", ow_test_session("ann"))) */
OW_API const char *ow_test_session(const char *user);

/* Returns everything that a streamed response has written so far, whether it is open, complete or
 * aborted. The future settles only when the stream ends, with OW_DISCONNECTED if it was aborted. */
OW_API ow_str ow_test_streamed(const ow_future *reply);

/* A mock: the responses for one pattern, and the recorded calls that matched it. */
typedef struct ow_test_script ow_test_script;

typedef struct ow_test_reply_options {
    int status;                 /* 200 by default */
    const char *const *headers; /* from ow_headers */
    const char *text;           /* the body: set `text`, `json`, `body` or `soap` */
    const ow_json *json;
    ow_str body;
    const char *soap; /* the XML inside a SOAP 1.1 envelope's Body, where its prefix is `s` */
    const char *content_type; /* by default, the standard type for `json` or `soap` */
    int64_t delay_ms;         /* OW_NO_TIMEOUT never responds */
    ow_status failure;        /* an error instead of a response, such as OW_CONNECT_FAILED */
    bool unfinished;          /* withholds the last byte, then fails with `failure` or stalls */
} ow_test_reply_options;

/* Mocks the response to calls that match `pattern`, a route pattern relative to the upstream's URL.
 * For ow_fetch, `upstream` is NULL and `pattern` has an absolute URL. Responses for the same
 * pattern are returned in order, and the last one repeats. A call that matches no pattern fails
 * with OW_MISUSE. All arguments are copied, and the mock lives until ow_test_run returns. Call it
 * from the test, or just before ow_test_run for calls made by start hooks.
 *     ow_test_reply(catalog, "GET /items/{id}", .text = "{}", .delay_ms = 20);
 *     ow_test_reply(NULL, "POST https://hooks.example/{rest...}", .status = 204); */
#define ow_test_reply(upstream, pattern, ...)                                                      \
    ow_test_reply_with(upstream, pattern, &(ow_test_reply_options){__VA_ARGS__})
OW_API ow_test_script *ow_test_reply_with(const ow_upstream *upstream, const char *pattern,
                                          const ow_test_reply_options *options);

/* A recorded call, as the upstream received it. */
typedef struct ow_test_call {
    const char *method;
    const char *target; /* the raw path and query string */
    ow_entries headers;
    ow_str body;
    int64_t at_ms;  /* on the ow_now_ms clock */
    bool cancelled; /* the caller cancelled before the response was complete */
} ow_test_call;

/* Return the number of calls that matched `script`, and the call at the zero-based `index`. An
 * out-of-range `index` is API misuse, and returns an empty call. Calls live as long as `script`. */
OW_API size_t ow_test_call_count(const ow_test_script *script);
OW_API const ow_test_call *ow_test_call_at(const ow_test_script *script, size_t index);

/* Returns the call's first header named `name`, or NULL. */
OW_API const char *ow_test_call_header(const ow_test_call *call, const char *name);

#endif
