/* Building, changing and writing trees, and which scope may do so. */
#include "format/fixture.h"
#include "format/json/json.h"

#include <stdio.h>

static ow_json *parse_json(const char *text) {
    ow_json *value;
    assert_int_equal(ow_json_parse(ow_str_of(text), &value), OW_OK);
    return value;
}

static ow_json *create_nested_array(size_t depth) {
    ow_json *value = NULL;
    while (depth--)
        value = ow_json_push(ow_json_array(), value);
    return value;
}

static ow_json *create_numbered_object(int count) {
    ow_json *object = ow_json_object();
    for (int i = 0; i < count; i++) {
        char key[16];
        snprintf(key, sizeof key, "key%d", i);
        ow_json_set(object, key, ow_json_int(i));
    }
    return object;
}

static void assert_numbered(const ow_json *object, int count) {
    assert_int_equal(ow_json_count(object), count);
    assert_null(ow_json_get(object, "key"));
    for (int i = 0; i < count; i++) {
        char key[16];
        snprintf(key, sizeof key, "key%d", i);
        int64_t value = -1;
        assert_true(ow_json_to_int(ow_json_get(object, key), &value));
        assert_int_equal(value, i);
    }
}

SCOPED_TEST(members_keep_their_index_when_set_again, OW_OK) {
    ow_json *object = ow_json_object();
    assert_ptr_equal(ow_json_set(object, "b", ow_json_int(1)), object);
    ow_json_set(object, "a", ow_json_push(ow_json_array(), ow_json_bool(false)));
    ow_json_set(object, "", ow_json_string(NULL));
    ow_json_set(object, "b", ow_json_string("two"));
    assert_json(object, "{\"b\":\"two\",\"a\":[false],\"\":null}");
    assert_str(ow_json_key_at(object, 1), OW_STR("a"));
    assert_json(ow_json_at(object, 1), "[false]");
}

SCOPED_TEST(lookups_chain_through_what_is_missing, OW_OK) {
    ow_json *value = parse_json("{\"list\":[true]}");
    ow_json *list = ow_json_get(value, "list");
    bool flag = false;
    assert_false(ow_json_to_bool(ow_json_at(ow_json_get(ow_json_at(list, 1), "x"), 0), &flag));
    assert_true(ow_json_to_bool(ow_json_at(list, 0), &flag) && flag);
    assert_null(ow_json_get(list, "list"));
    assert_null(ow_json_get(value, NULL));
    assert_null(ow_json_at(list, SIZE_MAX));
    assert_null(ow_json_key_at(list, 0).data);
    assert_null(ow_json_key_at(value, 1).data);
    assert_null(ow_json_to_str(list).data);
    assert_null(ow_json_to_string(ow_json_int(1)));
    assert_int_equal(ow_json_count(ow_json_string("text")), 0);
    assert_int_equal(ow_json_type_of(NULL), OW_JSON_NULL);
}

SCOPED_TEST(any_text_is_written_as_valid_json, OW_OK) {
    ow_json *object = ow_json_set(ow_json_object(), "\"\n", ow_json_str(OW_STR("\0\\\xFF")));
    assert_json(object, "{\"\\\"\\n\":\"\\u0000\\\\\uFFFD\"}");
}

SCOPED_TEST(a_parsed_tree_can_grow, OW_OK) {
    ow_json *object = parse_json("{\"list\":[1],\"empty\":{}}");
    ow_json_push(ow_json_get(object, "list"), NULL);
    ow_json_set(ow_json_get(object, "empty"), "a", NULL);
    ow_json_set(object, "more", NULL);
    assert_json(object, "{\"list\":[1,null],\"empty\":{\"a\":null},\"more\":null}");
}

SCOPED_TEST(replacing_a_repeated_key_leaves_no_old_value, OW_OK) {
    for (size_t repeat_count = 1; repeat_count < 70; repeat_count += 17) {
        const char *start = repeat_text("\"role\":\"admin\",\"n\":1,", repeat_count).data;
        ow_json *object = parse_json(ow_format("{%s\"role\":\"admin\",\"n\":2}", start));
        ow_json_set(object, "role", ow_json_string("guest"));
        assert_json(object, "{\"role\":\"guest\",\"n\":2}");
        assert_json(ow_json_get(object, "n"), "2");
    }
}

SCOPED_TEST(every_key_is_found_at_every_size, OW_OK) {
    for (int count = 0; count < 140; count++) {
        ow_json *built = create_numbered_object(count),
                *parsed = parse_json(ow_json_write(built).data);
        assert_numbered(built, count);
        assert_numbered(parsed, count);
        ow_json_set(parsed, ow_format("key%d", count), ow_json_int(count));
        ow_json_set(parsed, "key0", ow_json_int(0));
        assert_numbered(parsed, count + 1);
    }
}

SCOPED_TEST(an_object_may_have_a_hundred_thousand_keys, OW_OK) {
    ow_json *built = create_numbered_object(100000);
    assert_numbered(built, 100000);
    assert_numbered(parse_json(ow_json_write(built).data), 100000);
}

static ow_status fill_object(void *outer) {
    ow_json_set(outer, "mixed", parse_json("[\"text\",1.50,true,null,{\"a\":{},\"a\":[]}]"));
    ow_json_set(outer, "large", create_numbered_object(100));
    ow_json_set(outer, "deep", create_nested_array(OW_JSON_MAX_DEPTH));
    ow_json_push(ow_json_get(outer, "mixed"), ow_json_string("pushed"));
    return OW_OK;
}

SCOPED_TEST(a_value_put_into_an_outer_container_outlives_its_scope, OW_OK) {
    ow_json *outer = ow_json_object();
    assert_int_equal(ow_within(OW_NO_TIMEOUT, fill_object, outer), OW_OK);
    assert_json(ow_json_get(outer, "mixed"),
                "[\"text\",1.50,true,null,{\"a\":{},\"a\":[]},\"pushed\"]");
    assert_numbered(ow_json_get(outer, "large"), 100);
    assert_str(ow_json_write(ow_json_get(outer, "deep")),
               ow_json_write(create_nested_array(OW_JSON_MAX_DEPTH)));
}

SCOPED_TEST(a_value_of_the_same_scope_is_shared, OW_OK) {
    ow_json *inner = ow_json_array();
    ow_json *outer = ow_json_push(ow_json_push(ow_json_array(), inner), inner);
    ow_json_push(inner, NULL);
    assert_json(outer, "[[null],[null]]");
}

SCOPED_TEST(a_foreign_tree_can_be_copied_but_not_changed, OW_MISUSE) {
    ow_arena memory = {0};
    ow_json *foreign;
    ow_json_error error;
    assert_int_equal(ow_json_read(&memory, OW_STR("{\"a\":[]}"), &foreign, &error), OW_OK);

    ow_json *own = ow_json_at(ow_json_push(ow_json_array(), foreign), 0);
    assert_json(ow_json_push(ow_json_get(own, "a"), NULL), "[null]");
    assert_int_equal(ow_cancelled(), OW_OK);

    assert_null(ow_json_push(ow_json_get(foreign, "a"), NULL));
    assert_null(ow_json_set(foreign, "a", NULL));
    assert_json(foreign, "{\"a\":[]}");
    ow_arena_release(&memory);
}

SCOPED_TEST(setting_on_null_is_a_misuse, OW_MISUSE) {
    assert_null(ow_json_set(NULL, "a", NULL));
    assert_string_equal(ow_error(), "ow_json_set needs an object");
}

SCOPED_TEST(pushing_onto_an_object_is_a_misuse, OW_MISUSE) {
    assert_null(ow_json_push(ow_json_object(), NULL));
}

SCOPED_TEST(a_null_key_is_a_misuse, OW_MISUSE) {
    assert_null(ow_json_set(ow_json_object(), NULL, NULL));
}

SCOPED_TEST(null_flows_through_a_failed_scope_and_keeps_its_error, OW_BAD_REPLY) {
    ow_fail_current_scope(OW_BAD_REPLY, "the first failure");
    assert_null(ow_json_push(ow_json_set(NULL, "a", NULL), NULL));
    assert_null(ow_json_set(ow_json_object(), NULL, NULL));
    assert_string_equal(ow_error(), "the first failure");
}

static void making_values_outside_a_scope_gives_null(void **) {
    ow_json *value;
    assert_null(ow_json_object());
    assert_null(ow_json_int(1));
    assert_null(ow_json_write(NULL).data);
    assert_int_equal(ow_json_parse(OW_STR("1"), &value), OW_MISUSE);
}

SCOPED_TEST(a_tree_past_the_depth_limit_is_not_written, OW_MISUSE) {
    assert_null(ow_json_write(create_nested_array(OW_JSON_MAX_DEPTH + 1)).data);
}

SCOPED_TEST(a_cycle_is_detected_within_a_few_iterations, OW_OK) {
    ow_json *cycle = ow_json_push(ow_json_array(), ow_json_str(repeat_text("x", 1000)));
    ow_json_push(cycle, ow_json_set(ow_json_object(), "back", cycle));
    ow_buf out = {0};
    assert_int_equal(ow_json_append(&out, ow_json_push(ow_json_array(), cycle)), OW_MISUSE);
    assert_true(out.len < 4000);
    ow_buf_free(&out);
}

static ow_status push_cycle(void *outer) {
    ow_json *cycle = ow_json_array();
    ow_json_push(outer, ow_json_push(cycle, cycle));
    return OW_OK;
}

SCOPED_TEST(a_cycle_is_not_copied, OW_OK) {
    ow_json *outer = ow_json_array();
    assert_int_equal(ow_within(OW_NO_TIMEOUT, push_cycle, outer), OW_MISUSE);
    assert_json(outer, "[]");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(members_keep_their_index_when_set_again),
        cmocka_unit_test(lookups_chain_through_what_is_missing),
        cmocka_unit_test(any_text_is_written_as_valid_json),
        cmocka_unit_test(a_parsed_tree_can_grow),
        cmocka_unit_test(replacing_a_repeated_key_leaves_no_old_value),
        cmocka_unit_test(every_key_is_found_at_every_size),
        cmocka_unit_test(an_object_may_have_a_hundred_thousand_keys),
        cmocka_unit_test(a_value_put_into_an_outer_container_outlives_its_scope),
        cmocka_unit_test(a_value_of_the_same_scope_is_shared),
        cmocka_unit_test(a_foreign_tree_can_be_copied_but_not_changed),
        cmocka_unit_test(setting_on_null_is_a_misuse),
        cmocka_unit_test(pushing_onto_an_object_is_a_misuse),
        cmocka_unit_test(a_null_key_is_a_misuse),
        cmocka_unit_test(null_flows_through_a_failed_scope_and_keeps_its_error),
        cmocka_unit_test(making_values_outside_a_scope_gives_null),
        cmocka_unit_test(a_tree_past_the_depth_limit_is_not_written),
        cmocka_unit_test(a_cycle_is_detected_within_a_few_iterations),
        cmocka_unit_test(a_cycle_is_not_copied),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
