/* Classifies commands. A command that is not listed is treated as a write. */
#include "drivers/redis/internal.h"

static const char read_commands[] =
    " GET MGET EXISTS TTL PTTL TYPE STRLEN GETRANGE GETBIT BITCOUNT BITPOS HGET HMGET HGETALL"
    " HEXISTS HKEYS HVALS HLEN HSTRLEN HSCAN LINDEX LLEN LPOS LRANGE SCARD SDIFF SINTER SUNION"
    " SISMEMBER SMISMEMBER SMEMBERS SRANDMEMBER SSCAN ZCARD ZCOUNT ZRANGE ZRANGEBYLEX ZRANGEBYSCORE"
    " ZRANK ZREVRANGE ZREVRANGEBYSCORE ZREVRANK ZSCORE ZMSCORE ZSCAN XLEN XRANGE XREVRANGE XREAD"
    " GEODIST GEOPOS GEOSEARCH PFCOUNT SCAN KEYS DBSIZE PING ECHO INFO TIME EVAL_RO EVALSHA_RO"
    " FCALL_RO ";

/* Each blocks the connection, changes its state, or does not get exactly one reply. */
static const char stateful_commands[] =
    " MULTI EXEC DISCARD WATCH UNWATCH SELECT AUTH HELLO RESET QUIT CLIENT MONITOR SUBSCRIBE"
    " PSUBSCRIBE SSUBSCRIBE UNSUBSCRIBE PUNSUBSCRIBE SUNSUBSCRIBE BLPOP BRPOP BRPOPLPUSH BLMOVE"
    " BLMPOP BZPOPMIN BZPOPMAX BZMPOP WAIT WAITAOF SYNC PSYNC REPLCONF READONLY READWRITE ASKING"
    " DEBUG SHUTDOWN POST ";

static bool has_argument(ow_redis_command command, size_t index, const char *word) {
    return index < command.count && command.arguments[index].type == OW_VALUE_TEXT &&
           ow_str_equal_nocase(command.arguments[index].as.text, ow_str_of(word));
}

/* A group, a consumer or a stream may have an option's name. */
static bool has_block_option(ow_redis_command command) {
    for (size_t i = 0; i < command.count && !has_argument(command, i, "STREAMS"); i++) {
        if (has_argument(command, i, "BLOCK"))
            return true;
        if (has_argument(command, i, "GROUP"))
            i += 2;
    }
    return false;
}

ow_redis_command_class ow_redis_classify_command(ow_redis_command command) {
    char word[OW_REDIS_MAX_NAME + 3] = " ", *end = word + 1;
    for (const char *c = command.name; *c; c++)
        *end++ = ow_to_upper(*c);
    *end = ' ';
    if ((strstr(" XREAD XREADGROUP ", word) && has_block_option(command)) ||
        (strcmp(word, " SCRIPT ") == 0 && has_argument(command, 0, "DEBUG")))
        return OW_REDIS_CONNECTION_STATEFUL;
    if (strstr(read_commands, word))
        return OW_REDIS_READ;
    return strstr(stateful_commands, word) ? OW_REDIS_CONNECTION_STATEFUL : OW_REDIS_WRITE;
}
