/* redis://[[user]:password@]host[:port][/db] */
#include "drivers/redis/internal.h"
#include "format/form/urlencoded.h"

#include <uriparser/Uri.h>

enum { DEFAULT_PORT = 6379 };

static ow_str range_to_str(UriTextRangeA range) {
    return range.first ? (ow_str){range.first, (size_t)(range.afterLast - range.first)}
                       : OW_STR("");
}

static bool read_number(ow_str text, int64_t min, int64_t max, int64_t *number) {
    return !text.len || ow_str_to_int_in_range(text, min, max, number);
}

static const char *read_parts(const UriUriA *uri, ow_arena *arena, ow_redis_url *url) {
    ow_str host = range_to_str(uri->hostText), password = range_to_str(uri->userInfo);
    ow_str user = ow_str_cut(&password, ':');
    ow_str database = uri->pathHead ? range_to_str(uri->pathHead->text) : OW_STR("");
    int64_t port = DEFAULT_PORT;
    if (!host.len || uri->hostData.ipFuture.first)
        return "must have a host";
    if (!read_number(range_to_str(uri->portText), 1, UINT16_MAX, &port))
        return "must have a port from 1 to 65535";
    if (uri->pathHead != uri->pathTail || uri->query.first || uri->fragment.first ||
        !read_number(database, 0, INT32_MAX, &url->database))
        return "may have only a database's number after its host and port";
    if (user.len && !password.data)
        return "must give a password as user:password@ or :password@";
    url->host = ow_arena_copy(arena, host);
    url->port = (uint16_t)port;
    url->user = ow_percent_decode(arena, user, false);
    url->password = ow_percent_decode(arena, password.data ? password : OW_STR(""), false);
    bool is_allocated = url->host && url->user.data && url->password.data;
    return is_allocated ? NULL : ow_status_message(OW_NO_MEMORY);
}

const char *ow_redis_read_url(const char *text, ow_arena *arena, ow_redis_url *url) {
    *url = (ow_redis_url){0};
    if (ow_str_starts_with_nocase(ow_str_of(text), OW_STR("rediss://")))
        return "asks for TLS, which is not supported for Redis: use redis:// through a tunnel";
    if (!ow_str_starts_with_nocase(ow_str_of(text), OW_STR("redis://")))
        return "must start with redis://";
    UriUriA uri;
    if (uriParseSingleUriA(&uri, text, NULL) != URI_SUCCESS)
        return "is not valid: percent-encode any punctuation in its password";
    const char *error = read_parts(&uri, arena, url);
    uriFreeUriMembersA(&uri);
    return error;
}
