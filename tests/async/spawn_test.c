/* Child tasks. */
/* wrap: ow_log_write */
#include "async/fixture.h"

typedef struct {
    int64_t number;
    char *text;
} number_text;

static ow_status format_number(void *arg) {
    number_text *args = arg;
    args->text = ow_format("%d", (int)args->number);
    OW_TRY(ow_sleep(1));
    return args->number < 0 ? OW_BAD_INPUT : OW_OK;
}

TASK_TEST(the_struct_is_copied_in_and_out) {
    number_text args = {7}, out = {0};
    ow_future *child = ow_spawn(format_number, &args);
    args.number = 8;
    CHECK_OK(ow_await_into(child, &out));
    CHECK_TEXT(out.text, "7");
    CHECK(!args.text);
}

TASK_TEST(nothing_is_copied_out_after_a_failure) {
    number_text args = {-1};
    CHECK_STATUS(ow_await_into(ow_spawn(format_number, &args), &args), OW_BAD_INPUT);
    CHECK_TEXT(ow_error(), "task format_number: the input is not valid");
    CHECK_OK(ow_await_into(ow_optional(ow_spawn(format_number, &args), 9), &args));
    CHECK(!args.text);
}

static ow_status record_when_cancelled(void *arg) {
    CHECK_STATUS(ow_sleep(OW_NO_TIMEOUT), OW_CANCELLED);
    record_event(((number_text *)arg)->text);
    return OW_OK;
}

static ow_status spawn_grandchild(void *arg) {
    ow_spawn(record_when_cancelled, &((number_text){.text = ow_format("grandchild ")}));
    return record_when_cancelled(arg);
}

static ow_status return_early(void *) {
    OW_TRY(ow_defer(record_event, "released"));
    ow_spawn(spawn_grandchild, &((number_text){.text = ow_format("child ")}));
    OW_TRY(ow_sleep(1));
    record_event("returned ");
    return OW_OK;
}

static void returning_cancels_children_and_their_memory_stays_until_they_end(void **) {
    assert_run(OW_OK, return_early, NULL, .virtual_time = true);
    assert_string_equal(event_log, "returned grandchild child released");
}

TASK_TEST(a_child_cancelled_before_it_starts_never_runs) {
    ow_future *child = ow_spawn(record_run, &no_argument);
    ow_cancel(child);
    CHECK_OK(ow_sleep(1));
    CHECK_STATUS(ow_result_status(child), OW_CANCELLED);
    CHECK_TEXT(event_log, "");
}

static ow_status fail_own_scope(void *) {
    CHECK_INT(ow_time_left_ms(), 45000);
    CHECK(!ow_alloc(SIZE_MAX, 2));
    return ow_defer(record_event, "cleaned");
}

TASK_TEST(a_child_has_its_parents_deadline_and_fails_and_cleans_up_alone) {
    CHECK_STATUS(ow_await(ow_spawn(fail_own_scope, &no_argument)), OW_NO_MEMORY);
    CHECK_TEXT(event_log, "cleaned");
}

static ow_status spawn_on_a_local(void *) {
    char local[8] = "local";
    return ow_await(ow_spawn(record_run, &((number_text){.text = local})));
}

static ow_status start_job_on_a_local(void *) {
    char local[8] = "local";
    return ow_background(record_run, &((number_text){.text = local}));
}

static void a_debug_build_rejects_a_pointer_into_the_stack(void **) {
#ifdef NDEBUG
    skip();
#endif
    assert_run(OW_MISUSE, spawn_on_a_local, NULL);
    assert_run(OW_MISUSE, start_job_on_a_local, NULL);
    assert_contains(captured_log, "the struct for record_run points into its caller's stack");
    assert_string_equal(event_log, "");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(the_struct_is_copied_in_and_out),
        TEST(nothing_is_copied_out_after_a_failure),
        TEST(returning_cancels_children_and_their_memory_stays_until_they_end),
        TEST(a_child_cancelled_before_it_starts_never_runs),
        TEST(a_child_has_its_parents_deadline_and_fails_and_cleans_up_alone),
        TEST(a_debug_build_rejects_a_pointer_into_the_stack),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
