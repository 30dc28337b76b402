/* multipart/form-data: valid and invalid bodies, and any split of them into chunks. */
#include "format/fixture.h"
#include "format/form/multipart.h"

#define TYPE "multipart/form-data; boundary=b"
#define HEAD(parameters) "--b\r\nContent-Disposition: form-data; " parameters "\r\n\r\n"
#define END "\r\n--b--\r\n"

#define assert_body(body, expected)                                                                \
    assert_str(parse_body(TYPE, OW_STR(body), 1000), OW_STR(expected))
#define assert_part(parameters, expected) assert_body(HEAD(parameters) "v" END, expected)

/* Fields as `<name|value>` and then files as `[field|filename|type|content]`; or the status. */
static ow_str parse_in_chunks(const char *type, ow_str body, size_t max_text,
                              size_t max_chunk_size) {
    ow_multipart parser;
    ow_multipart_init(&parser, get_arena(), ow_str_of(type), max_text);
    for (ow_str rest = body; rest.len;) {
        size_t len =
            max_chunk_size ? 1 + next_random_below(OW_MIN(max_chunk_size, rest.len)) : rest.len;
        (void)ow_multipart_feed(&parser, (ow_str){rest.data, len});
        rest = ow_str_skip(rest, len);
    }
    ow_buf out = {0};
    ow_multipart_form form = {0};
    if (!ow_multipart_finish(&parser, &form))
        ow_buf_add_int(&out, parser.error->status);
    ow_multipart_free(&parser);
    ow_buf_add(&out, format_pairs(form.fields));
    for (size_t i = 0; i < form.file_count; i++) {
        const ow_upload *file = &form.files[i];
        assert_true(file->offset_ + file->size <= body.len);
        ow_buf_printf(&out, "[%s|%s|%s|%.*s]", file->field, file->filename,
                      strcmp(file->type, "application/octet-stream") ? file->type : "",
                      (int)file->size, body.data + file->offset_);
    }
    return ow_buf_finish(&out, get_arena());
}

static ow_str parse_body(const char *type, ow_str body, size_t max_text) {
    ow_str unsplit = parse_in_chunks(type, body, max_text, 0);
    for (size_t max_chunk_size = 1; max_chunk_size < 100; max_chunk_size *= 4)
        assert_str(parse_in_chunks(type, body, max_text, max_chunk_size), unsplit);
    return unsplit;
}

static ow_str join_text(const char *start, ow_str middle, const char *end) {
    return ow_str_of(ow_format("%s%s%s", start, middle.data, end));
}

SCOPED_TEST(a_browsers_form_keeps_its_order, OW_OK) {
    ow_str body = join_text(
        HEAD("name=\"é\"") "1\r\n2\r\n" HEAD("name=\"none\"; filename=\"\"") "\r\n",
        OW_STR(HEAD("name=\"f\"; filename=\"世.txt\"\r\nContent-Type: text/plain") "x\r\n"),
        HEAD("name=\"f\"; filename=\"empty\"") "\r\n" HEAD("name=\"é\"") END);
    assert_str(parse_body(TYPE, body, 1000),
               OW_STR("<é|1\r\n2><é|>[f|世.txt|text/plain|x][f|empty||]"));
}

SCOPED_TEST(names_are_read_as_each_client_writes_them, OW_OK) {
    assert_part("name=\"a%22%0D%0A%41%\"", "<a\"\r\n%41%|v>");
    assert_part("name=\"a\\b\"", "<a\\b|v>");
    assert_part("name=\"a\\\"", "<a\\|v>");
    assert_part("name=\"a\\\"; filename=\"b\"", "[a\\|b||v]");
    assert_part("name=\"a\\\";\\\\\"", "<a\";\\|v>");
    assert_part("FILENAME = \"; name=x\" ; Name=a;", "[a|; name=x||v]");
    assert_part("name=f; filename=\"=?utf-8?B?w6k=?=\"; filename*=utf-8''%C3%A9", "[f|é||v]");
    assert_part("name=f; filename*=latin1''%E9; filename=e", "[f|e||v]");
    assert_part("name*=UTF-8'fr'%C3%A9", "<é|v>");
}

SCOPED_TEST(a_filename_is_its_last_component, OW_OK) {
    assert_part("name=f; filename=\"C:\\Users\\me\\a.txt\"", "[f|a.txt||v]");
    assert_part("name=f; filename=\"C:\\\\me\\\\a.txt\"", "[f|a.txt||v]");
    assert_part("name=f; filename*=utf-8''..%2Fa", "[f|a||v]");
    assert_part("name=f; filename=\"a/..\"", "[f|||v]");
}

SCOPED_TEST(the_boundary_may_be_written_in_any_way, OW_OK) {
    ow_str body = OW_STR(HEAD("name=a") "v" END);
    assert_str(parse_body("Multipart/Form-Data;charset=utf-8; BOUNDARY=\"b\"", body, 99),
               OW_STR("<a|v>"));
    assert_str(parse_body("multipart/form-data; boundary=B", body, 99), OW_STR("400"));
    assert_str(parse_body("multipart/form-data; boundary=", body, 99), OW_STR("400"));
    assert_str(parse_body(TYPE "; boundary=b", body, 99), OW_STR("400"));
    assert_str(parse_body(join_text(TYPE, repeat_text("b", OW_MAX_BOUNDARY), "").data, body, 99),
               OW_STR("400"));
}

SCOPED_TEST(framing_is_lenient_where_it_is_unambiguous, OW_OK) {
    assert_body("--b--", "");
    assert_body("preamble\r\n" HEAD("name=a") "v" END "epilogue\r\n--b\r\n", "<a|v>");
    assert_body("--b \t\r\ncontent-disposition:FORM-DATA;name=a\r\n\r\nv\r\n--b--", "<a|v>");
    assert_body(HEAD("name=a") HEAD("name=f; filename=f") "--b--", "<a|>[f|f||]");
    assert_body(HEAD("name=a") "--bc\r\r\n--b-\r\n--b--c\r\n--b\r\r\n-" END,
                "<a|--bc\r\r\n--b-\r\n--b--c\r\n--b\r\r\n->");
}

SCOPED_TEST(a_part_with_ambiguous_headers_is_rejected, OW_OK) {
    assert_body("--b\r\n\r\nv" END, "400");
    assert_body("--b\r\nContent-Disposition: attachment; name=a\r\n\r\nv" END, "400");
    assert_part("filename=a", "400");
    assert_part("name=\"a", "400");
    assert_part("name=\"a\"b", "400");
    assert_part("name=a; name=b", "400");
    assert_part("name=a\0", "400");
    assert_part("name=a; filename*=utf-8''a%00", "400");
    assert_part("name=a\r\nno colon", "400");
    assert_part("name=a\r\nContent-Disposition: form-data; name=b", "400");
}

SCOPED_TEST(a_body_truncated_anywhere_is_rejected, OW_OK) {
    ow_str body = OW_STR(HEAD("name=a") "v\r\n" HEAD("name=f; filename=f") "v\r\n--b--");
    while (body.len--)
        assert_str(parse_body(TYPE, body, 1000), OW_STR("400"));
}

SCOPED_TEST(limits_are_exact_and_exempt_files, OW_OK) {
    size_t head = strlen("Content-Disposition: form-data; name=a\r\n");
    ow_str text = join_text(HEAD("name=a"), repeat_text("x", 5000), END);
    assert_int_equal(parse_body(TYPE, text, head + 5000).len, 5004);
    assert_str(parse_body(TYPE, text, head + 4999), OW_STR("413"));
    assert_str(parse_body(TYPE, text, head), OW_STR("413"));
    assert_int_equal(
        parse_body(TYPE, join_text(HEAD("name=a; filename=f"), repeat_text("x", 5000), END), 99)
            .len,
        5007);

    ow_str parts = repeat_text(HEAD("name=a") "\r\n", 10000);
    assert_int_equal(parse_body(TYPE, join_text("", parts, "--b--"), SIZE_MAX).len, 40000);
    assert_str(parse_body(TYPE, join_text(HEAD("name=a"), parts, "--b--"), SIZE_MAX),
               OW_STR("400"));
    assert_str(parse_body(TYPE, join_text("--b\r\n", repeat_text("a:b\r\n", 4000), ""), SIZE_MAX),
               OW_STR("400"));
}

SCOPED_TEST(any_split_of_any_body_gives_the_same_result, OW_OK) {
    static const char *const fragments[] = {"\r",
                                            "\n",
                                            "\r\n",
                                            "-",
                                            "--",
                                            "b",
                                            "x",
                                            " ",
                                            "\r\n--",
                                            "\r\n--bx",
                                            "\r\n--b-",
                                            "\r\n--b",
                                            ("\r\n" HEAD("name=a")),
                                            ("\r\n" HEAD("name=f; filename=\"\\\"\""))};
    size_t accepted_count = 0;
    for (int iteration = 0; iteration < 3000; iteration++) {
        ow_buf body = {0};
        for (size_t count = next_random_below(20); count; count--)
            ow_buf_add(&body, ow_str_of(fragments[next_random_below(OW_ARRAY_SIZE(fragments))]));
        ow_buf_add(&body, OW_STR(END));
        accepted_count += parse_body(TYPE, ow_buf_finish(&body, get_arena()), 200).len > 3;
    }
    assert_true(accepted_count > 1000);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_browsers_form_keeps_its_order),
        cmocka_unit_test(names_are_read_as_each_client_writes_them),
        cmocka_unit_test(a_filename_is_its_last_component),
        cmocka_unit_test(the_boundary_may_be_written_in_any_way),
        cmocka_unit_test(framing_is_lenient_where_it_is_unambiguous),
        cmocka_unit_test(a_part_with_ambiguous_headers_is_rejected),
        cmocka_unit_test(a_body_truncated_anywhere_is_rejected),
        cmocka_unit_test(limits_are_exact_and_exempt_files),
        cmocka_unit_test(any_split_of_any_body_gives_the_same_result),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
