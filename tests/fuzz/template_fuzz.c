/* Up to three templates, named a, b and c, separated by form feeds. A rejection has an error
 * message, text with no tag is unchanged, and in a view no value becomes markup. */
#include "format/template/template.h"
#include "fuzz/fuzz.h"

SEEDS(
    SEED("{{#list}}\n {{>b}}\n{{/list}}{{^no}}{{map.text}}{{/no}}{{! note }}\f<p>{{.}}</p>\r\n"),
    SEED(
        "{{<b}}{{$x}}{{text}}{{/x}}{{/b}}\f<title>{{$x}}y{{/x}}</title>\n  {{$y}}\n{{>c}}{{/y}}\fc"),
    SEED("<a href=\"{{text}}\" title='{{map}}' style=\"width: {{n}}%\" {{#n}}b{{/n}}>"
         "<img srcset=\"/a?b={{text}} 2x\"><textarea>{{text}}</textarea><!-- c -->"),
    SEED("<!doctype html><script src=\"/a/{{n}}\">a<b</script><svg><style>a{}</style></svg>"),
    SEED("{{{text}}}{{&n}}{{=<% %>=}}<%#map%><%text%><%/map%>"));

#define HOSTILE "\"Y<Y>Y'Y\\\"Z\""

static const char data[] = "{\"text\":" HOSTILE ",\"n\":1.50,\"no\":false,"
                           "\"list\":[" HOSTILE ",{\"list\":[]}],\"map\":{\"text\":" HOSTILE "}}";

/* The result's `data` is NULL if the templates were rejected. */
static ow_str render_templates(ow_str sources, ow_template_mode mode, ow_arena *arena) {
    ow_templates *set = ow_templates_new(arena, mode);
    ow_template_error error = {0};
    ow_status status = OW_OK;
    for (char name[] = "a"; !status && sources.data && *name <= 'c'; ++*name)
        status = ow_templates_add(set, name, ow_str_cut(&sources, '\f'), &error);
    status = status ? status : ow_templates_link(set, &error);

    ow_json *value;
    REQUIRE(ow_json_read(arena, ow_str_of(data), &value, &(ow_json_error){0}) == OW_OK);
    const ow_json *context = value;
    ow_buf out = {0};
    if (!status)
        status = ow_template_render(ow_templates_find(set, "a"), &context, 1, &out, &error);
    ow_str text = ow_buf_finish(&out, arena);
    REQUIRE(!status || (status == OW_BAD_INPUT && *error.text));
    return status ? (ow_str){0} : text;
}

/* A tag that asks for no escaping needs an ampersand, or a brace that is not one of a pair. */
static bool may_be_raw(ow_str source) {
    size_t brace_count = 0;
    for (size_t i = 0; i < source.len; i++) {
        if (source.data[i] != '{' && brace_count != 0 && brace_count != 2)
            return true;
        brace_count = source.data[i] == '{' ? brace_count + 1 : 0;
    }
    return fuzz_contains(source, "&");
}

void fuzz(ow_str input, ow_arena *arena) {
    ow_str plain = render_templates(input, OW_TEMPLATE_PLAIN, arena);
    if (!fuzz_contains(input, "{{") && !fuzz_contains(input, "\f") &&
        !fuzz_contains(input, "\xef\xbb\xbf"))
        REQUIRE_SAME(plain, input);

    ow_str view = render_templates(input, OW_TEMPLATE_HTML, arena);
    if (!may_be_raw(input) && !fuzz_contains(input, "Y"))
        REQUIRE(!fuzz_contains(view, "Y<") && !fuzz_contains(view, "Y>") &&
                !fuzz_contains(view, "Y'") && !fuzz_contains(view, "Y\"") &&
                !fuzz_contains(view, "Y\\\""));
}
