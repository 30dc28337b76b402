/* The Redis client, against a real server. */
#include "../examples/descriptor/pop.h"
#include "support/redis_server.h"
#include "support/values.h"

static ow_redis_server *cache, *other;
static char other_url[128];

static void declare_cache(ow_app *app) {
    cache = ow_app_redis(app, "cache");
    ow_app_default(app, "redis.cache.url", redis.url);
}

static void declare_small_limits(ow_app *app) {
    declare_cache(app);
    ow_app_default(app, "redis.cache.queue", "3");
    ow_app_default(app, "redis.cache.max_size", "1K");
}

static void declare_short_timeout(ow_app *app) {
    declare_cache(app);
    ow_app_default(app, "redis.cache.silence_ms", "50");
}

static void declare_other_server(ow_app *app, const char *credentials, int database) {
    declare_cache(app);
    other = ow_app_redis(app, "other");
    (void)snprintf(other_url, sizeof other_url, "redis://%s127.0.0.1:%d/%d", credentials,
                   redis.port, database);
    ow_app_default(app, "redis.other.url", other_url);
}

static void declare_ann_login(ow_app *app) {
    declare_other_server(app, "ann:p%40ss@", 3);
}

static void declare_missing_database(ow_app *app) {
    declare_other_server(app, "", 99);
}

static const char *await_json(ow_future *command) {
    return ow_json_write(ow_result_redis(await_success(command))).data;
}

#define CHECK_JSON(command, expected) CHECK_TEXT(await_json(command), expected)
#define CHECK_FAILS(command, status, text)                                                         \
    do {                                                                                           \
        ow_future *failing = (command);                                                            \
        CHECK_STATUS(ow_await(failing), status);                                                   \
        CHECK_CONTAINS(ow_result_error(failing), text);                                            \
    } while (0)

/* Opens a connection, and then suspends the server so that it neither reads nor replies. */
static void connect_and_freeze(void) {
    CHECK_JSON(ow_redis(cache, "PING"), "\"PONG\"");
    redis_suspend();
}

APP_TEST(replies_become_values, declare_cache) {
    CHECK_JSON(ow_redis(cache, "SET", "a", "one", "EX", 60), "\"OK\"");
    CHECK_JSON(ow_redis(cache, "get", "absent"), "null");
    CHECK_JSON(ow_redis(cache, "INCRBY", "low", INT64_MIN + 1), "-9223372036854775807");
    const ow_value keys[] = {OW_VALUE("a"), OW_VALUE("absent")};
    CHECK_JSON(ow_redis_with(cache, (ow_redis_command){"MGET", keys, 2}), "[\"one\",null]");
    CHECK_JSON(ow_redis(cache, "EVAL", "return {1,{2,{}}}", 0), "[1,[2,[]]]");
    CHECK_JSON(ow_redis(cache, "MSET", VALUES_1_TO_64), "\"OK\"");
    CHECK_JSON(ow_redis(cache, "MGET", true, 63), "[\"2\",\"64\"]");
    CHECK_FAILS(ow_redis(cache, "GET", nullptr), OW_BAD_INPUT, "NULL");
}

APP_TEST(an_argument_stays_one_argument_whatever_it_contains, declare_cache) {
    ow_str binary = OW_STR("a b\r\n*1\r\n$4\r\nQUIT\r\n\0\xff%s");
    await_success(ow_redis(cache, "MSET", binary, binary, "", ""));
    CHECK(ow_str_equal(
        ow_json_to_str(ow_result_redis(await_success(ow_redis(cache, "GET", binary)))), binary));
    CHECK_JSON(ow_redis(cache, "GET", ""), "\"\"");
    ow_str large = {ow_alloc(1, 5 << 20), 5 << 20};
    ow_future *first = ow_redis(cache, "ECHO", large), *second = ow_redis(cache, "ECHO", large);
    CHECK_OK(ow_await_all(first, second));
    CHECK(ow_str_equal(ow_json_to_str(ow_result_redis(second)), large));
}

APP_TEST(an_error_has_its_text_and_no_argument, declare_cache) {
    ow_future *unknown = ow_redis(cache, "NOPE", "secret");
    CHECK_FAILS(unknown, OW_ERROR_REPLY, "redis cache NOPE: ERR unknown command");
    CHECK(!strstr(ow_result_error(unknown), "secret"));
    CHECK(!ow_result_outcome_unknown(unknown));
    CHECK_FAILS(ow_redis(cache, "GET", (const char *)NULL), OW_BAD_INPUT, "NULL");
    CHECK_FAILS(ow_redis(cache, "GET a"), OW_MISUSE, "one word");
    CHECK_FAILS(ow_redis(NULL, "PING"), OW_MISUSE, "ow_app_redis");
}

APP_TEST(a_command_that_would_block_or_change_the_connection_is_rejected, declare_cache) {
    static const char *const names[] = {"MULTI", "watch", "Select", "SUBSCRIBE", "BLPOP", "CLIENT"};
    for (size_t i = 0; i < OW_ARRAY_SIZE(names); i++)
        CHECK_FAILS(ow_redis(cache, names[i], 1), OW_MISUSE, names[i]);
    CHECK_FAILS(
        ow_redis(cache, "XREADGROUP", "GROUP", "streams", "c", "block", 0, "STREAMS", "s", ">"),
        OW_MISUSE, "block");
    CHECK_JSON(ow_redis(cache, "XREAD", "STREAMS", "block", 0), "null");
}

APP_TEST(a_group_is_one_future, declare_cache) {
    ow_redis_command count = ow_redis_command("INCR", "group");
    CHECK_JSON(ow_redis_multi(cache, count, count), "[1,2]");
    CHECK_FAILS(ow_redis_multi(cache, count, ow_redis_command("EXEC")), OW_MISUSE, "EXEC");
    CHECK_FAILS(ow_redis_multi(cache, count, ow_redis_command("GET")), OW_ERROR_REPLY,
                "wrong number");
    ow_future *partial = ow_redis_multi(cache, ow_redis_command("LPOP", "group"), count);
    CHECK_FAILS(partial, OW_ERROR_REPLY, "WRONGTYPE");
    CHECK_TEXT(ow_json_write(ow_result_redis(partial)).data, "[null,3]");
}

static void declare_bob_login(ow_app *app) {
    declare_other_server(app, "bob:pass@", 0);
}

APP_TEST(a_group_whose_multi_is_rejected_may_have_run, declare_bob_login) {
    await_success(ow_redis(cache, "ACL", "SETUSER", "bob", "on", ">pass", "~*", "+@all", "-multi"));
    ow_future *group = ow_redis_multi(other, ow_redis_command("INCR", "loose"));
    CHECK_FAILS(group, OW_ERROR_REPLY, "NOPERM");
    CHECK(ow_result_outcome_unknown(group));
    CHECK_JSON(ow_redis(other, "GET", "loose"), "\"1\"");
}

static int64_t get_statistic(const char *name) {
    const char *info = await_json(ow_redis(cache, "INFO", "stats"));
    return strtoll(strstr(info, name) + strlen(name) + 1, NULL, 10);
}

APP_TEST(commands_share_a_connection_and_its_writes_and_keep_their_order, declare_cache) {
    enum { COUNT = 5000 };
    int64_t reads = get_statistic("total_reads_processed");
    int64_t connections = get_statistic("total_connections_received");
    ow_future **all = ow_alloc(COUNT, sizeof(ow_future *));
    for (int i = 0; i < COUNT; i++)
        all[i] = ow_redis(cache, "INCR", "order");
    for (int i = 0; i < COUNT; i++)
        CHECK_JSON(all[i], ow_format("%d", i + 1));
    CHECK(get_statistic("total_reads_processed") - reads < COUNT / 20);
    CHECK_INT(get_statistic("total_connections_received"), connections);
}

static ow_status await_two_commands(void *) {
    return ow_await_all(ow_redis(cache, "ECHO", "late"),
                        ow_redis_multi(cache, ow_redis_command("ECHO", "later")));
}

APP_TEST(a_late_reply_is_discarded, declare_cache) {
    connect_and_freeze();
    CHECK_STATUS(ow_within(20, await_two_commands, NULL), OW_TIMEOUT);
    ow_future *sent = ow_timeout(ow_redis(cache, "SET", "sent", 1), 20);
    ow_future *unsent = ow_redis(cache, "SET", "unsent", 1);
    ow_cancel(unsent);
    CHECK_FAILS(sent, OW_TIMEOUT, "outcome unknown");
    CHECK(!ow_result_outcome_unknown(unsent));
    ow_future *next = ow_redis(cache, "MGET", "sent", "unsent");
    kill(redis.pid, SIGCONT);
    CHECK_JSON(next, "[\"1\",null]");
}

APP_TEST(a_frozen_server_is_sent_a_bounded_number_of_commands, declare_cache) {
    connect_and_freeze();
    for (int iteration = 0; iteration < 3; iteration++) {
        ow_future *last = NULL;
        for (int i = 0; i < 600; i++)
            last = ow_timeout(ow_redis(cache, "GET", "frozen"), 10);
        CHECK_STATUS(ow_await(last), OW_TIMEOUT);
    }
    ow_future *unsent = ow_timeout(ow_redis(cache, "SET", "frozen", 1), 10);
    CHECK_STATUS(ow_await(unsent), OW_TIMEOUT);
    kill(redis.pid, SIGCONT);
    CHECK_JSON(ow_redis(cache, "GET", "frozen"), "null");
}

APP_TEST(an_unresponsive_connection_times_out, declare_short_timeout) {
    redis_suspend();
    CHECK_FAILS(ow_redis(cache, "PING"), OW_TIMEOUT, "silence_ms");
    kill(redis.pid, SIGCONT);
}

APP_TEST(over_the_queue_limit_commands_are_rejected, declare_small_limits) {
    ow_future *accepted[] = {ow_redis(cache, "PING"), ow_redis(cache, "PING"),
                             ow_redis(cache, "PING")};
    CHECK_FAILS(ow_redis(cache, "PING"), OW_BUSY,
                "too many commands are pending (redis.cache.queue=3)");
    CHECK_OK(ow_await_all_of(accepted, 3));
    await_success(ow_redis(cache, "PING"));
}

APP_TEST(size_and_depth_are_limited, declare_small_limits) {
    CHECK_FAILS(ow_redis(cache, "ECHO", ow_format("%2000d", 1)), OW_BAD_INPUT, "max_size");
    for (int size = 2000; size <= 2000000; size *= 1000)
        CHECK_FAILS(ow_redis(cache, "EVAL", "return string.rep('x', ARGV[1])", 0, size),
                    OW_REPLY_TOO_LARGE, "size limit");
    CHECK_STATUS(ow_await(ow_redis(cache, "EVAL", "return {{{{{{{{{{1}}}}}}}}}}", 0)),
                 OW_BAD_REPLY);
    CHECK_JSON(ow_redis(cache, "ECHO", "well"), "\"well\"");
}

APP_TEST(a_restart_is_survived_and_nothing_is_resent, declare_cache) {
    connect_and_freeze();
    ow_future *write = ow_redis(cache, "INCR", "once"), *read = ow_redis(cache, "GET", "once");
    CHECK_OK(ow_sleep(5));
    redis_kill();
    CHECK_FAILS(write, OW_DISCONNECTED, "outcome unknown");
    CHECK_STATUS(ow_await(read), OW_DISCONNECTED);
    CHECK(!ow_result_outcome_unknown(read));
    ow_future *while_down = ow_redis(cache, "INCR", "once");
    CHECK_STATUS(ow_await(while_down), OW_CONNECT_FAILED);
    CHECK(!ow_result_outcome_unknown(while_down));
    CHECK(redis_start());
    CHECK_JSON(ow_redis(cache, "GET", "once"), "null");
}

APP_TEST(the_url_gives_the_user_and_the_database, declare_ann_login) {
    CHECK_FAILS(ow_redis(other, "PING"), OW_CONNECT_FAILED, "WRONGPASS");
    await_success(ow_redis(cache, "ACL", "SETUSER", "ann", "on", ">p@ss", "~*", "+@all"));
    CHECK_JSON(ow_redis(other, "ACL", "WHOAMI"), "\"ann\"");
    await_success(ow_redis(other, "SET", "apart", 1));
    CHECK_JSON(ow_redis(cache, "GET", "apart"), "null");
}

APP_TEST(no_command_follows_a_rejected_handshake, declare_missing_database) {
    CHECK_FAILS(ow_redis(other, "SET", "astray", 1), OW_CONNECT_FAILED, "out of range");
    CHECK_JSON(ow_redis(cache, "GET", "astray"), "null");
}

static ow_status do_nothing(void *) {
    return OW_OK;
}

static void a_bad_url_fails_startup(void **) {
    static const char *const urls[] = {
        "rediss://127.0.0.1",  "http://127.0.0.1",      "redis://",
        "redis://127.0.0.1:0", "redis://127.0.0.1/x",   "redis://secret@127.0.0.1",
        "redis://127.0.0.1?a", "redis://:a b@127.0.0.1"};
    for (size_t i = 0; i < OW_ARRAY_SIZE(urls); i++) {
        ow_app *app = ow_app_new(0, NULL);
        assert_ptr_equal(ow_app_redis(app, "cache"), ow_app_redis(app, "cache"));
        ow_app_default(app, "redis.cache.url", urls[i]);
        assert_outcome(ow_test_run(app, do_nothing, NULL), OW_MISUSE);
    }
}

APP_TEST(the_descriptor_example_waits_for_an_item, declare_cache) {
    popping job = {.address = "127.0.0.1", .port = redis.port, .list = "jobs"};
    ow_future *popped = ow_spawn(pop, &job);
    await_success(ow_redis(cache, "RPUSH", "jobs", "hello"));
    CHECK_OK(ow_await_into(popped, &job));
    CHECK_TEXT(job.item, "hello");
    CHECK_STATUS(ow_within(20, pop, &job), OW_TIMEOUT);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(replies_become_values),
        cmocka_unit_test(an_argument_stays_one_argument_whatever_it_contains),
        cmocka_unit_test(an_error_has_its_text_and_no_argument),
        cmocka_unit_test(a_command_that_would_block_or_change_the_connection_is_rejected),
        cmocka_unit_test(a_group_is_one_future),
        cmocka_unit_test(a_group_whose_multi_is_rejected_may_have_run),
        cmocka_unit_test(commands_share_a_connection_and_its_writes_and_keep_their_order),
        cmocka_unit_test(a_late_reply_is_discarded),
        cmocka_unit_test(a_frozen_server_is_sent_a_bounded_number_of_commands),
        cmocka_unit_test(an_unresponsive_connection_times_out),
        cmocka_unit_test(over_the_queue_limit_commands_are_rejected),
        cmocka_unit_test(size_and_depth_are_limited),
        cmocka_unit_test(a_restart_is_survived_and_nothing_is_resent),
        cmocka_unit_test(the_url_gives_the_user_and_the_database),
        cmocka_unit_test(no_command_follows_a_rejected_handshake),
        cmocka_unit_test(a_bad_url_fails_startup),
        cmocka_unit_test(the_descriptor_example_waits_for_an_item),
    };
    return cmocka_run_group_tests(tests, redis_set_up, redis_tear_down);
}
