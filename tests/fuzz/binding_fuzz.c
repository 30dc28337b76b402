/* The input as a form, as a query and as JSON. It is rejected or satisfies the model; a form and a
 * query bind equally; and a bound value survives a round trip through JSON. */
#include "fuzz/fuzz.h"

#include <math.h>
#include <outwait.h>

SEEDS(SEED("name=Zo%C3%AB&AGE=+7+&small=-32768&big=9223372036854775807&ratio=1e-3&on=no&on=yes"),
      SEED("name=a%0d%0ab&tags[]=a&tags[0]=bc&counts=1&counts=-2&weights=.5&weights=&age="),
      SEED("{\"name\":\"a\\u00e9\",\"age\":3.0e1,\"ratio\":-0.0,\"on\":true,\"small\":null,"
           "\"tags\":[\"a\"],\"counts\":[1,2],\"weights\":[1e308],\"Name\":\"b\",\"big\":1}"));

typedef struct {
    const char *name;
    int age;
    short small;
    unsigned long big;
    double ratio;
    bool on;
    ow_text_list tags;
    ow_int_list counts;
    ow_double_list weights;
} record;

static const ow_model model =
    OW_MODEL(record, OW_BIND(record, name, .required = true, .max_length = 8),
             OW_BIND(record, age, .range = {1, 150}, .fallback = "20"), OW_BIND(record, small),
             OW_BIND(record, big), OW_BIND(record, ratio, .range = {-1, 1}), OW_BIND(record, on),
             OW_BIND(record, tags, .max_items = 3), OW_BIND(record, counts, .range = {-9, 9}),
             OW_BIND(record, weights));

static ow_status send_model(ow_request *req) {
    const record *bound_record = ow_model_of(req);
    REQUIRE(*bound_record->name && strlen(bound_record->name) <= 32 && bound_record->age >= 1 &&
            bound_record->age <= 150);
    REQUIRE(bound_record->big <= INT64_MAX && bound_record->ratio >= -1 &&
            bound_record->ratio <= 1 && bound_record->tags.count <= 3);
    ow_json *out = ow_json_object(), *tags = ow_json_array(), *counts = ow_json_array(),
            *weights = ow_json_array();
    for (size_t i = 0; i < bound_record->tags.count; i++)
        ow_json_push(tags, ow_json_string(bound_record->tags.items[i]));
    for (size_t i = 0; i < bound_record->counts.count; i++) {
        REQUIRE(bound_record->counts.items[i] >= -9 && bound_record->counts.items[i] <= 9);
        ow_json_push(counts, ow_json_int(bound_record->counts.items[i]));
    }
    for (size_t i = 0; i < bound_record->weights.count; i++) {
        REQUIRE(isfinite(bound_record->weights.items[i]));
        ow_json_push(weights, ow_json_double(bound_record->weights.items[i]));
    }
    ow_json_set(out, "name", ow_json_string(bound_record->name));
    ow_json_set(out, "age", ow_json_int(bound_record->age));
    ow_json_set(out, "small", ow_json_int(bound_record->small));
    ow_json_set(out, "big", ow_json_int((int64_t)bound_record->big));
    ow_json_set(out, "ratio", ow_json_double(bound_record->ratio));
    ow_json_set(out, "on", ow_json_bool(bound_record->on));
    ow_json_set(out, "tags", tags);
    ow_json_set(out, "counts", counts);
    ow_json_set(out, "weights", weights);
    return ow_send_json(req, out);
}

/* Returns the bound model as JSON, or an empty string if the input was rejected. */
static ow_str bind_input(const char *target, ow_str body, const char *type) {
    ow_future *response =
        ow_test_request(target, .method = "POST", .body = body, .content_type = type);
    REQUIRE(ow_await(response) == OW_OK);
    int code = ow_result_code(response);
    REQUIRE(code == 200 || code == 400 || code == 415);
    return code == 200 ? ow_result_body(response) : OW_STR("");
}

static bool is_query_safe(ow_str text) {
    for (size_t i = 0; i < text.len; i++)
        if (!ow_is_alnum(text.data[i]) && !ow_is_one_of(text.data[i], "%&=+-._"))
            return false;
    return true;
}

static ow_status compare_results(void *arg) {
    static const char json[] = "application/json", form[] = "application/x-www-form-urlencoded";
    ow_str input = *(ow_str *)arg;
    ow_str results[] = {bind_input("/", input, form), bind_input("/", input, json)};
    for (size_t i = 0; i < OW_ARRAY_SIZE(results); i++)
        if (results[i].len)
            REQUIRE_SAME(bind_input("/", results[i], json), results[i]);
    if (results[0].len && is_query_safe(input)) {
        ow_buf query = {0};
        ow_buf_add(&query, OW_STR("/?"));
        for (size_t i = 0; i < input.len; i++) { /* a URL cannot hold a `%` that escapes nothing */
            bool stray = input.data[i] == '%' &&
                         (input.len - i < 3 || ow_hex_parse_digit(input.data[i + 1]) < 0 ||
                          ow_hex_parse_digit(input.data[i + 2]) < 0);
            ow_buf_add(&query, stray ? OW_STR("%25") : (ow_str){&input.data[i], 1});
        }
        ow_buf_add_char(&query, '\0');
        REQUIRE_SAME(bind_input(query.data, OW_STR(""), form), results[0]);
        ow_buf_free(&query);
    }
    return OW_OK;
}

void fuzz(ow_str input, ow_arena *) {
    ow_app *app = ow_app_new(0, NULL);
    ow_app_default(app, "log.level", "error");
    ow_route(app, "POST /", send_model, .model = &model);
    REQUIRE(ow_test_run(app, compare_results, &input) == OW_OK);
}
