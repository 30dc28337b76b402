/* Fails each allocation in turn: the operation fails, nothing leaks, and no partial result is
 * visible. */
/* wrap: ow_block_alloc ow_arena_alloc_slow */
#include "format/cookie.h"
#include "format/fixture.h"
#include "format/form/urlencoded.h"
#include "format/json/json.h"
#include "format/template/template.h"

void *__real_ow_block_alloc(size_t *size);
void *__real_ow_arena_alloc_slow(ow_arena *memory, size_t size);

/* The allocation that brings this to zero fails. */
static int countdown;

static bool should_fail(void) {
    return countdown > 0 && --countdown == 0;
}

void *__wrap_ow_block_alloc(size_t *size) {
    return should_fail() ? NULL : __real_ow_block_alloc(size);
}

/* Leaves the arena no free bytes, so that every allocation takes this slow path. */
void *__wrap_ow_arena_alloc_slow(ow_arena *memory, size_t size) {
    void *allocation = should_fail() ? NULL : __real_ow_arena_alloc_slow(memory, size);
    if (countdown)
        memory->available = 0;
    return allocation;
}

typedef struct failure_run {
    ow_status (*function)(void);
    int failing_index;
    bool failed;
} failure_run;

static ow_status run_with_failure(void *arg) {
    failure_run *t = arg;
    get_arena()->available = 0;
    countdown = t->failing_index;
    ow_status status = t->function();
    t->failed = countdown == 0;
    countdown = 0;
    return status;
}

static void fail_each_allocation(ow_status (*function)(void)) {
    failure_run t = {.function = function};
    do {
        t.failing_index++;
        ow_status status = ow_run(run_with_failure, &t);
        assert_int_equal(status, t.failed ? OW_NO_MEMORY : OW_OK);
    } while (t.failed);
    assert_true(t.failing_index > 1);
}

#define DEEP "[[[[[[[[[[{\"a\":\"b\",\"c\":1}]]]]]]]]]]"

static ow_status parse_into(void *outer) {
    ow_json *value;
    OW_TRY(ow_json_parse(OW_STR(DEEP), &value));
    ow_json_set(outer, "copy", value);
    return OW_OK;
}

static ow_status use_json(void) {
    ow_json *object = ow_json_object();
    ow_json_set(object, "list", ow_json_push(ow_json_array(), ow_json_int(1)));
    OW_TRY(ow_within(OW_NO_TIMEOUT, parse_into, object));
    ow_str text = ow_json_write(object);
    OW_TRY(ow_cancelled());
    assert_str(text, OW_STR("{\"list\":[1],\"copy\":" DEEP "}"));
    return OW_OK;
}

static ow_status use_pairs(void) {
    ow_entries pairs;
    OW_TRY(ow_urlencoded_parse(get_arena(), OW_STR("a=1"), &pairs));
    ow_entry header = {OW_STR("Cookie"), OW_STR("a=1; b=2")};
    OW_TRY(ow_cookies_parse(get_arena(), (ow_entries){&header, 1}, &pairs));
    return ow_percent_decode(get_arena(), OW_STR("a"), false).data ? OW_OK : OW_NO_MEMORY;
}

static ow_status use_templates(void) {
    ow_template_error error;
    ow_templates *set = ow_templates_new(get_arena(), OW_TEMPLATE_HTML);
    const ow_json *data = ow_json_push(ow_json_array(), ow_json_array());
    if (!set || ow_cancelled())
        return OW_NO_MEMORY;
    OW_TRY(
        ow_templates_add(set, "page", OW_STR("<script>{{>a}}</script>{{#.}}{{.}}.{{/.}}"), &error));
    OW_TRY(ow_templates_add(set, "a", OW_STR("a<b"), &error));
    OW_TRY(ow_templates_link(set, &error));
    ow_buf out = {0};
    ow_status status = ow_template_render(ow_templates_find(set, "page"), &data, 1, &out, &error);
    if (!status)
        assert_true(ow_str_equal(ow_buf_as_str(&out), OW_STR("<script>a<b</script>[].")));
    ow_buf_free(&out);
    return status;
}

static void templates_survive_any_failed_allocation(void **) {
    fail_each_allocation(use_templates);
}

static void json_survives_any_failed_allocation(void **) {
    fail_each_allocation(use_json);
}

static void forms_and_cookies_survive_any_failed_allocation(void **) {
    fail_each_allocation(use_pairs);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(json_survives_any_failed_allocation),
        cmocka_unit_test(templates_survive_any_failed_allocation),
        cmocka_unit_test(forms_and_cookies_survive_any_failed_allocation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
