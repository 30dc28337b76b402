/* Caches of any value, on virtual time. */
#include "support/app_check.h"

#include "base/memory/block.h"
#include "cache/cache.h"

constexpr int TTL_MS = 1000;
constexpr int STALE_MS = 500;
constexpr int LOAD_MS = 100;

static ow_cache *plain, *revalidated, *tolerant;
static int load_count, cancellation_count;
static ow_status load_status;

static void declare_caches(ow_app *app) {
    plain = ow_app_cache(app, "plain", .ttl_ms = TTL_MS);
    revalidated =
        ow_app_cache(app, "revalidated", .ttl_ms = TTL_MS, .stale_while_revalidate_ms = STALE_MS);
    tolerant = ow_app_cache(app, "tolerant", .ttl_ms = TTL_MS, .stale_if_error_ms = STALE_MS);
    ow_app_default(app, "log.level", "error");
    ow_app_default(app, "cache.plain.max_size", "512K");
    ow_app_default(app, "cache.plain.timeout_ms", "5s");
    load_count = cancellation_count = 0;
    load_status = OW_OK;
}

typedef struct {
    int64_t delay_ms;
    size_t size;
} load_options;

/* The value is the key, followed by the number of the load. */
static ow_status load_text(const char *key, const void *arguments, const void **value) {
    const load_options *options = arguments ? arguments : &(load_options){LOAD_MS};
    *value = ow_format("%s%d", key, ++load_count);
    ow_alloc(options->size, 1);
    cancellation_count += ow_await(ow_delay(options->delay_ms)) == OW_CANCELLED;
    return load_status ? ow_fail(load_status, "the loader failed") : OW_OK;
}

static const char *await_text(ow_future *lookup) {
    return ow_result_cached(await_success(lookup));
}

static const char *get_text(ow_cache *cache, const char *key) {
    return await_text(ow_cache_get(cache, key, load_text));
}

static void advance_clock(int64_t ms) {
    await_success(ow_delay(ms));
}

APP_TEST(lookups_share_one_load_and_its_value_until_it_expires, declare_caches) {
    ow_future *first = ow_cache_get(plain, "a", load_text);
    const char *value = get_text(plain, "a");
    CHECK(await_text(first) == value);
    advance_clock(TTL_MS - 1);
    CHECK(get_text(plain, "a") == value);
    advance_clock(1);
    CHECK_TEXT(get_text(plain, "a"), "a2");
    CHECK_TEXT(get_text(plain, "b"), "b3");
    CHECK_TEXT(value, "a1");
    ow_cache_counts counts = ow_cache_get_counts(plain);
    CHECK(counts.hits == 1 && counts.misses == 4 && counts.loads == 3 && counts.entries == 2);
}

static ow_status await_lookup(void *) {
    return ow_await(ow_cache_get(plain, ow_format("a"), load_text, &(load_options){LOAD_MS}));
}

static ow_status await_lookup_briefly(void *) {
    return ow_within(10, await_lookup, NULL);
}

APP_TEST(a_load_outlives_the_scope_that_started_it, declare_caches) {
    ow_future *initiator = ow_spawn(await_lookup_briefly, &(int){0});
    advance_clock(1);
    CHECK_TEXT(get_text(plain, "a"), "a1");
    CHECK_STATUS(ow_result_status(initiator), OW_TIMEOUT);
}

APP_TEST(the_last_waiter_to_leave_cancels_the_load, declare_caches) {
    ow_future *first = ow_cache_get(plain, "a", load_text);
    ow_future *second = ow_cache_get(plain, "a", load_text);
    ow_cancel(first);
    advance_clock(1);
    CHECK_INT(cancellation_count, 0);
    ow_cancel(second);
    CHECK_TEXT(get_text(plain, "a"), "a2");
    CHECK_INT(cancellation_count, 1);
    CHECK_INT(ow_cache_get_counts(plain).load_failures, 0);
}

APP_TEST(a_failure_reaches_every_waiter_and_is_not_cached, declare_caches) {
    load_status = OW_BAD_REPLY;
    ow_future *first = ow_cache_get(plain, "a", load_text);
    CHECK_STATUS(ow_await(ow_cache_get(plain, "a", load_text)), OW_BAD_REPLY);
    CHECK_TEXT(ow_result_error(first), "cache plain: the loader failed");
    CHECK(!ow_result_cached(first));
    load_status = OW_OK;
    CHECK_TEXT(get_text(plain, "a"), "a2");
}

APP_TEST(a_load_has_its_own_timeout, declare_caches) {
    int64_t start_ms = ow_now_ms();
    CHECK_STATUS(ow_await(ow_cache_get(plain, "a", load_text, &(load_options){60000})), OW_TIMEOUT);
    CHECK_INT(ow_now_ms() - start_ms, 5000);
}

APP_TEST(removal_applies_to_a_value_and_to_a_load_in_flight, declare_caches) {
    const char *removed = get_text(plain, "a");
    ow_cache_remove(plain, "a");
    ow_future *earlier = ow_cache_get(plain, "a", load_text, &(load_options){3 * LOAD_MS});
    ow_cache_remove(plain, "a");
    CHECK_TEXT(get_text(plain, "a"), "a3");
    CHECK_TEXT(await_text(earlier), "a2");
    CHECK_TEXT(get_text(plain, "a"), "a3");
    CHECK_TEXT(removed, "a1");
}

APP_TEST(a_stale_value_is_returned_while_one_load_replaces_it, declare_caches) {
    get_text(revalidated, "a");
    advance_clock(TTL_MS);
    CHECK_TEXT(get_text(revalidated, "a"), "a1");
    CHECK_TEXT(get_text(revalidated, "a"), "a1");
    advance_clock(LOAD_MS + 1);
    CHECK_TEXT(get_text(revalidated, "a"), "a2");
    advance_clock(TTL_MS + STALE_MS);
    CHECK_TEXT(get_text(revalidated, "a"), "a3");
}

APP_TEST(a_stale_value_replaces_a_failure_for_a_limited_time, declare_caches) {
    get_text(tolerant, "a");
    advance_clock(TTL_MS);
    load_status = OW_FAILED;
    CHECK_TEXT(get_text(tolerant, "a"), "a1");
    advance_clock(STALE_MS);
    CHECK_STATUS(ow_await(ow_cache_get(tolerant, "a", load_text)), OW_FAILED);
}

static ow_status load_large_value(void *key) {
    return ow_await(ow_cache_get(plain, key, load_text, &(load_options){.size = 200000}));
}

APP_TEST(the_least_recently_used_entry_is_evicted, declare_caches) {
    char keys[][2] = {"a", "b", "a", "c"};
    for (size_t i = 0; i < OW_ARRAY_SIZE(keys); i++)
        CHECK_OK(ow_within(TTL_MS, load_large_value, keys[i]));
    ow_cache_counts counts = ow_cache_get_counts(plain);
    CHECK(counts.evictions == 1 && counts.bytes > 400000 && counts.bytes <= counts.limit_bytes);
    CHECK(ow_blocks_get_allocated_bytes() >= counts.bytes);
    CHECK_TEXT(await_text(ow_cache_get(plain, "d", load_text, &(load_options){.size = 1 << 20})),
               "d4");
    CHECK_INT(ow_cache_get_counts(plain).entries, 2);
    CHECK_TEXT(get_text(plain, "a"), "a1");
    CHECK_TEXT(get_text(plain, "b"), "b5");
}

APP_TEST(the_table_grows_without_losing_entries, declare_caches) {
    for (int i = 0; i < 600; i++)
        await_text(ow_cache_get(tolerant, ow_format("%d", i % 300), load_text, &(load_options){0}));
    CHECK_INT(load_count, 300);
}

static ow_status load_from_other_cache(const char *key, const void *, const void **value) {
    *value = get_text(plain, key);
    return OW_OK;
}

APP_TEST(a_value_retains_the_cached_values_that_its_loader_read, declare_caches) {
    const char *value = await_text(ow_cache_get(tolerant, "a", load_from_other_cache));
    ow_cache_remove(plain, "a");
    get_text(plain, "b");
    CHECK_TEXT(value, "a1");
}

[[maybe_unused]] static ow_status pass_scope_memory(void *) {
    const char *user = ow_format("alice");
    return ow_await(ow_cache_get(plain, "a", load_text, (const void *const *)&user));
}

APP_TEST(invalid_arguments_are_rejected, declare_caches) {
    CHECK_STATUS(ow_await(ow_cache_get(plain, NULL, load_text)), OW_BAD_INPUT);
#ifndef NDEBUG
    CHECK_STATUS(ow_within(TTL_MS, pass_scope_memory, NULL), OW_MISUSE);
#endif
    CHECK_INT(load_count, 0);
}

static ow_status load_argument(const char *, const void *arguments, const void **value) {
    *value = *(const void *const *)arguments;
    return OW_OK;
}

/* A test has the application's memory, as a start hook does. */
APP_TEST(the_arguments_may_point_to_memory_of_the_application, declare_caches) {
    const void *component = tolerant;
    CHECK(ow_result_cached(await_success(ow_cache_get(plain, "a", load_argument, &component))) ==
          component);
}

static ow_future *racing_lookup;

static void cancel_lookup(void *) {
    ow_cancel(racing_lookup);
}

/* Cancels its waiter just before the result is published, or between that and its delivery. */
static ow_status load_and_cancel(const char *key, const void *, const void **value) {
    *value = key;
    if (strcmp(key, "after") == 0)
        return ow_defer(cancel_lookup, NULL);
    cancel_lookup(NULL);
    return OW_OK;
}

APP_TEST(a_waiter_may_leave_just_as_its_load_ends, declare_caches) {
    racing_lookup = ow_cache_get(plain, "before", load_and_cancel);
    CHECK_STATUS(ow_await(racing_lookup), OW_CANCELLED);
    racing_lookup = ow_cache_get(plain, "after", load_and_cancel);
    CHECK_STATUS(ow_await(racing_lookup), OW_CANCELLED);
    CHECK_TEXT(get_text(plain, "before"), "before1");
    CHECK_TEXT(get_text(plain, "after"), "after");
}

APP_TEST(the_caches_share_a_quarter_of_max_memory, declare_caches) {
    size_t previous_limit = ow_blocks_get_limit();
    ow_blocks_set_limit(64 << 20);
    CHECK_INT(ow_cache_get_counts(tolerant).limit_bytes, 4 << 20); /* `calls` is the fourth */
    ow_blocks_set_limit(previous_limit);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lookups_share_one_load_and_its_value_until_it_expires),
        cmocka_unit_test(a_load_outlives_the_scope_that_started_it),
        cmocka_unit_test(the_last_waiter_to_leave_cancels_the_load),
        cmocka_unit_test(a_failure_reaches_every_waiter_and_is_not_cached),
        cmocka_unit_test(a_load_has_its_own_timeout),
        cmocka_unit_test(removal_applies_to_a_value_and_to_a_load_in_flight),
        cmocka_unit_test(a_stale_value_is_returned_while_one_load_replaces_it),
        cmocka_unit_test(a_stale_value_replaces_a_failure_for_a_limited_time),
        cmocka_unit_test(the_least_recently_used_entry_is_evicted),
        cmocka_unit_test(the_table_grows_without_losing_entries),
        cmocka_unit_test(a_value_retains_the_cached_values_that_its_loader_read),
        cmocka_unit_test(invalid_arguments_are_rejected),
        cmocka_unit_test(the_arguments_may_point_to_memory_of_the_application),
        cmocka_unit_test(a_waiter_may_leave_just_as_its_load_ends),
        cmocka_unit_test(the_caches_share_a_quarter_of_max_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
