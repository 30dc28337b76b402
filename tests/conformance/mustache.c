/* Runs files of the Mustache specification's test data, which are named as arguments. */
#include "format/template_case.h"

#include <outwait/task.h>

static bool run_case(const ow_json *test) {
    const ow_json *expected = ow_json_get(test, "expected");
    ow_template_error error = {0};
    ow_buf out = {0};
    ow_status status = render_case(test, OW_TEMPLATE_PLAIN, &out, &error);
    ow_str actual = ow_buf_finish(&out, ow_current.scope->arena);
    if (!status && ow_str_equal(actual, ow_json_to_str(expected)))
        return true;
    printf("FAILED %s: expected %s, got %s %s\n", ow_json_to_string(ow_json_get(test, "name")),
           ow_json_write(expected).data, ow_json_write(ow_json_str(actual)).data, error.text);
    return false;
}

static ow_json *read_tests(const char *path) {
    FILE *file = fopen(path, "rb");
    if (!file)
        return NULL;
    ow_json *suite = read_json(file);
    fclose(file);
    return ow_json_get(suite, "tests");
}

static ow_status run_file(void *path) {
    const ow_json *tests = read_tests(path);
    size_t count = ow_json_count(tests), passed_count = 0;
    for (size_t i = 0; i < count; i++)
        passed_count += run_case(ow_json_at(tests, i));
    if (count)
        printf("%s: %zu of %zu passed\n", (char *)path, passed_count, count);
    else
        printf("%s: missing, or not a file of tests\n", (char *)path);
    return count && passed_count == count ? OW_OK : OW_BAD_INPUT;
}

int main(int argc, char **argv) {
    bool failed = argc < 2;
    for (int i = 1; i < argc; i++)
        failed |= ow_run(run_file, argv[i]) != OW_OK;
    return failed;
}
