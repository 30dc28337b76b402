/* Reads a JSON list of cases, renders each as an HTML view, and prints a line of JSON for each: its
 * output, or null if it was rejected. */
#include "format/template_case.h"

#include <outwait/task.h>

static ow_status render_all(void *) {
    const ow_json *cases = read_json(stdin);
    for (size_t i = 0; i < ow_json_count(cases); i++) {
        ow_buf out = {0};
        ow_template_error error;
        ow_status status = render_case(ow_json_at(cases, i), OW_TEMPLATE_HTML, &out, &error);
        ow_str text = ow_buf_finish(&out, ow_current.scope->arena);
        puts(ow_json_write(status ? NULL : ow_json_str(text)).data);
    }
    return cases ? OW_OK : OW_BAD_INPUT;
}

int main(void) {
    return ow_run(render_all, NULL) != OW_OK;
}
