/* Streaming: response bodies sent as they are written, request bodies read as they arrive, and
 * publish/subscribe topics that reach streams on every event loop. For WebSocket, see websocket.h.
 *
 * A coroutine action responds with a stream by starting it from its own task and scope. The
 * action_after and result_before hooks run at that point, and the response headers are sent. The
 * stream ends when the action returns, and is aborted if it returns an error.
 *
 * An idle timeout replaces `server.timeout_ms`. A timeout set on the route, on a controller or with
 * ow_set_timeout still applies, as does the Outwait-Timeout of a GET. These functions do not grow
 * the scope's memory; use OW_WHILE (see scope.h) so that the surrounding code does not either. */
#ifndef OUTWAIT_STREAM_H
#define OUTWAIT_STREAM_H

#include <outwait/client.h>
#include <outwait/request.h>

typedef struct ow_stream_options {
    int status;               /* 200 by default */
    const char *content_type; /* application/octet-stream by default */
    uint64_t length;          /* if known; writing more or less is then API misuse */
    int64_t idle_ms;          /* the maximum time without a write; 10 min by default */
    bool endless;             /* aborted when shutdown begins, instead of drained */
} ow_stream_options;

/* Starts a streamed response. Fails if no body can be sent: the client has disconnected, the method
 * is HEAD, or a hook has replaced the response. Suspends if a hook does. */
#define ow_start_stream(req, ...) ow_start_stream_with(req, &(ow_stream_options){__VA_ARGS__})
OW_API
[[nodiscard]] ow_status ow_start_stream_with(ow_request *req, const ow_stream_options *options);

typedef struct ow_events_options {
    int64_t heartbeat_ms; /* a comment is sent after this much idle time; 15 s by default */
    int64_t idle_ms;      /* the maximum time without an event; 10 min by default */
    int64_t retry_ms;     /* the browser's reconnection delay; its own by default */
} ow_events_options;

/* Like ow_start_stream, for server-sent events. The stream is `endless`. */
#define ow_start_events(req, ...) ow_start_events_with(req, &(ow_events_options){__VA_ARGS__})
OW_API
[[nodiscard]] ow_status ow_start_events_with(ow_request *req, const ow_events_options *options);

typedef struct ow_write_options {
    const char *event, *id; /* of a server-sent event; a line break in either is OW_BAD_INPUT */
    bool binary;            /* for a WebSocket; in text, invalid UTF-8 becomes U+FFFD */
} ow_write_options;

/* Writes a C string, an ow_str or a number: as raw bytes, one event, or one WebSocket message. Any
 * of the request's tasks may call it. Once the client has disconnected it fails, with OW_CLOSED
 * unless the request was cancelled. Suspends while the client is slow to read (backpressure). If
 * that wait is cancelled and the stream continues, `data` is sent completely or not at all.
 *     OW_TRY(ow_write(req, ow_json_write(quote), .event = "quote")); */
#define ow_write(req, data, ...)                                                                   \
    ow_write_with(req, OW_VALUE(data), &(ow_write_options){__VA_ARGS__})
OW_API [[nodiscard]] ow_status ow_write_with(ow_request *req, ow_value data,
                                             const ow_write_options *options);

/* Waits for the stream to end. Use it when topics or child tasks do the writing. Suspends. */
OW_API [[nodiscard]] ow_status ow_await_close(ow_request *req);

/* Reads the next chunk of the request body into `*chunk`, on a route with `.stream_body`. The chunk
 * is valid until the next call, and is empty once the body is complete. A truncated, stalled or
 * oversized body rejects the request. Each chunk restarts `server.timeout_ms`. Only one task may
 * read at a time. Suspends. */
OW_API [[nodiscard]] ow_status ow_read(ow_request *req, ow_str *chunk);

typedef struct ow_pipe_options {
    const char *content_type; /* overrides the upstream response's */
    const char *pass[12];     /* additional headers to forward; never hop-by-hop ones */
    bool endless;             /* as in ow_stream_options */
} ow_pipe_options;

/* Waits for `call`, and forwards its response: the status, the body as it arrives, and
 * Content-Type, -Length, -Encoding, -Range, -Language and -Disposition. If the call fails, returns
 * its error with nothing sent. A failure mid-body fails the request and aborts the response.
 * Suspends until the body ends.
 *     return ow_pipe(req, ow_call(cdn, ow_url("/{}", name), .stream = true), .pass = {"ETag"}); */
#define ow_pipe(req, call, ...) ow_pipe_with(req, call, &(ow_pipe_options){__VA_ARGS__})
OW_API [[nodiscard]] ow_status ow_pipe_with(ow_request *req, ow_future *call,
                                            const ow_pipe_options *options);

/* Subscribes the stream to the topic `name`: published messages are written to it until it ends. A
 * client that falls 4 MiB behind is disconnected. Subscribing is idempotent. */
OW_API [[nodiscard]] ow_status ow_subscribe(ow_request *req, const char *name);
OW_API void ow_unsubscribe(ow_request *req, const char *name);

/* Sends a copy of `data` to every subscriber in this process; all receive a topic's messages in the
 * same order. The arguments are those of ow_write. It never waits for a client. If publishing
 * outpaces delivery by the event loops, a task suspends until they catch up, and other callers get
 * OW_BUSY once they are far ahead. Any thread. */
#define ow_publish(topic, data, ...)                                                               \
    ow_publish_with(topic, OW_VALUE(data), &(ow_write_options){__VA_ARGS__})
OW_API ow_status ow_publish_with(const char *name, ow_value data, const ow_write_options *options);

#endif
