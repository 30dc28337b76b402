/* A Content-Type, a line feed, and a multipart body. Any split gives the same form or the same
 * rejection, and any content survives a round trip. */
#include "format/form/multipart.h"
#include "fuzz/fuzz.h"

SEEDS(SEED("multipart/form-data; boundary=b\npreamble\r\n--b \r\n"
           "Content-Disposition: form-data; name=a\r\n\r\none\r\n--c\r\n--b\r\n"
           "content-disposition: form-data; name=\"f%22\"; filename=\"C:\\d\\e.txt\"\r\n"
           "Content-Type: text/plain\r\n\r\n\r\n-\r\n--b--\r\nepilogue"),
      SEED("multipart/form-data; a=\"b;\"; boundary=\"-- -\"\n---- -\r\n"
           "Content-Disposition: form-data; name=f;\r\n filename*=UTF-8''..%2f%c3%a9\r\n"
           "Content-Transfer-Encoding: binary\r\n\r\n\r\n---- ---"));

static bool parse_form(ow_str type, ow_str body, size_t max_text, bool split, ow_arena *arena,
                       ow_multipart_form *form) {
    ow_multipart parser;
    ow_multipart_init(&parser, arena, type, max_text);
    while (body.len && ow_multipart_feed(&parser, fuzz_take_chunk(&body, split)))
        continue;
    bool is_valid = ow_multipart_finish(&parser, form);
    REQUIRE(is_valid == !parser.error);
    ow_multipart_free(&parser);
    return is_valid;
}

static ow_str describe_result(ow_str type, ow_str body, bool split, ow_arena *arena) {
    ow_multipart_form form;
    if (!parse_form(type, body, 400, split, arena, &form))
        return OW_STR("refused");
    ow_buf transcript = {0};
    fuzz_append_entries(&transcript, form.fields);
    for (size_t i = 0; i < form.file_count; i++) {
        const ow_upload *file = &form.files[i];
        REQUIRE(file->offset_ <= body.len && file->size <= body.len - file->offset_);
        REQUIRE(!strpbrk(file->filename, "/\\") && strcmp(file->filename, ".") != 0 &&
                strcmp(file->filename, "..") != 0);
        ow_buf_printf(&transcript, "\n%s %s %s %zu %zu", file->field, file->filename, file->type,
                      (size_t)file->offset_, (size_t)file->size);
    }
    return ow_buf_finish(&transcript, arena);
}

static void check_content_round_trip(ow_str content, ow_arena *arena) {
    ow_buf out = {0};
    ow_buf_add(&out, OW_STR("--bb\r\nContent-Disposition: form-data; name=a\r\n\r\n"));
    ow_buf_add(&out, content);
    ow_buf_add(&out,
               OW_STR("\r\n--bb\r\nContent-Disposition: form-data; name=f; filename=f\r\n\r\n"));
    ow_buf_add(&out, content);
    ow_buf_add(&out, OW_STR("\r\n--bb--"));
    ow_str body = ow_buf_finish(&out, arena);
    ow_multipart_form form;
    REQUIRE(
        parse_form(OW_STR("multipart/form-data; boundary=bb"), body, body.len, true, arena, &form));
    REQUIRE(form.fields.count == 1 && form.file_count == 1);
    REQUIRE_SAME(form.fields.items[0].value, content);
    REQUIRE_SAME(((ow_str){body.data + form.files->offset_, form.files->size}), content);
}

void fuzz(ow_str input, ow_arena *arena) {
    if (!fuzz_contains(input, "--bb"))
        check_content_round_trip(input, arena);
    ow_str type = ow_str_cut(&input, '\n');
    REQUIRE_SAME(describe_result(type, input, false, arena),
                 describe_result(type, input, true, arena));
}
