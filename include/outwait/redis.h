/* Redis. Commands from all of a loop's requests are pipelined on one connection, in the order in
 * which they start. Link outwait::redis. */
#ifndef OUTWAIT_REDIS_H
#define OUTWAIT_REDIS_H

#include <outwait/app.h>

typedef struct ow_redis_server ow_redis_server;

/* Declares the server configured by redis.NAME.url, which is
 * redis://[[user]:password@]host[:port][/db]. Call it from `main`. The result lives as long as the
 * application. */
OW_API ow_redis_server *ow_app_redis(ow_app *app, const char *name);

/* Starts a command with up to 64 arguments: C strings, ow_strs or numbers. Each is copied and sent
 * as one binary-safe argument; a NULL argument fails the command with OW_BAD_INPUT. An error reply
 * fails it with OW_ERROR_REPLY. A command that would block the connection or change its state fails
 * with OW_MISUSE.
 *     ow_future *stored = ow_redis(cache, "SET", key, value, "EX", 60); */
#define ow_redis(server, ...) ow_redis_with(server, ow_redis_command(__VA_ARGS__))

typedef struct ow_redis_command {
    const char *name;
    const ow_value *arguments;
    size_t count;
} ow_redis_command;

/* Like ow_redis, with any number of arguments.
 *     ow_redis_with(cache, (ow_redis_command){"MGET", keys, count}) */
OW_API ow_future *ow_redis_with(ow_redis_server *server, ow_redis_command command);

/* Runs commands between MULTI and EXEC, with no other command interleaved. The result is an array
 * of their replies. If one fails at run time, the future fails, but Redis does not roll back the
 * rest.
 *     ow_redis_multi(cache, ow_redis_command("INCR", key), ow_redis_command("EXPIRE", key, 60)) */
#define ow_redis_multi(server, ...)                                                                \
    ow_redis_multi_of(server, OW_ARRAY_(ow_redis_command, __VA_ARGS__))
OW_API ow_future *ow_redis_multi_of(ow_redis_server *server, const ow_redis_command *commands,
                                    size_t count);

/* Builds a command value, which is valid only in the enclosing block. */
#define ow_redis_command(...)                                                                      \
    OW_TEXT_AND_VALUES_(ow_redis_command, ow_value, OW_VALUE_ITEM_, __VA_ARGS__)

/* Returns the reply: NULL for nil, or a number, a binary-safe string, or an array. After a failure
 * it is NULL, or an array with NULL for each error. It lives as long as the future. */
OW_API ow_json *ow_result_redis(const ow_future *command);

typedef struct ow_rate_limit_options {
    const char *name;  /* required; limits with one name share counters across instances */
    int64_t requests;  /* required; the maximum per client in each window */
    int64_t window_ms; /* measured from a client's first request; 60 s by default */
    /* Returns the key to count by, such as ow_user. If it is NULL or returns NULL, the key is the
     * client's IP address, or its IPv6 /64 prefix. */
    const char *(*key)(ow_request *req);
    int64_t timeout_ms; /* timeout for the Redis reply; 250 by default */
    bool fail_closed;   /* respond with 503 if Redis fails; by default, allow the request */
} ow_rate_limit_options;

/* Returns a filter that responds with 429 and Retry-After to a client that exceeds its limit. Call
 * it from `main`.
 *     ow_use(api, ow_rate_limit(cache, .name = "api", .requests = 600)); */
#define ow_rate_limit(server, ...) ow_rate_limit_with(server, &(ow_rate_limit_options){__VA_ARGS__})
OW_API const ow_filter *ow_rate_limit_with(ow_redis_server *server,
                                           const ow_rate_limit_options *options);

#endif
