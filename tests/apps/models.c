/* Models of every kind, each echoed as it was bound, and their OpenAPI document. */
#include <math.h>
#include <outwait.h>

typedef struct {
    const char *text, *code, *secret;
    short tiny;
    unsigned short port;
    int page;
    unsigned count;
    int64_t big;
    uint64_t huge;
    double ratio;
    bool flag;
    ow_json *extra;
    ow_text_list tags, boxes;
    ow_int_list ids;
    ow_double_list weights;
} sample;

static const ow_model sample_model = OW_MODEL(
    sample, OW_BIND(sample, text),
    OW_BIND(sample, code, .name = "zip-code", .min_length = 2, .max_length = 3),
    OW_BIND(sample, secret, .from = OW_FROM_BODY), OW_BIND(sample, tiny), OW_BIND(sample, port),
    OW_BIND(sample, page, .from = OW_FROM_QUERY, .fallback = " 1", .range = {1, INFINITY},
            .help = "From 1"),
    OW_BIND(sample, count), OW_BIND(sample, big), OW_BIND(sample, huge),
    OW_BIND(sample, ratio, .range = {-INFINITY, 0.3}, .fallback = ".25"), OW_BIND(sample, flag),
    OW_BIND(sample, extra),
    OW_BIND(sample, tags, .max_items = 3, .max_length = 5, .help = "Labels"),
    OW_BIND(sample, boxes, .name = "boxes[]"), OW_BIND(sample, ids, .range = {0, 99}),
    OW_BIND(sample, weights));

static ow_json *text_list_to_json(ow_text_list list) {
    ow_json *array = ow_json_array();
    for (size_t i = 0; i < list.count; i++)
        ow_json_push(array, ow_json_string(list.items[i]));
    return array;
}

static ow_status send_model(ow_request *req) {
    const sample *bound = ow_model_of(req);
    ow_json *ids = ow_json_array(), *weights = ow_json_array(), *given = ow_json_array();
    for (size_t i = 0; i < bound->ids.count; i++)
        ow_json_push(ids, ow_json_int(bound->ids.items[i]));
    for (size_t i = 0; i < bound->weights.count; i++)
        ow_json_push(weights, ow_json_double(bound->weights.items[i]));
    ow_json *values[] = {ow_json_string(bound->text),
                         ow_json_string(bound->code),
                         ow_json_string(bound->secret),
                         ow_json_int(bound->tiny),
                         ow_json_int(bound->port),
                         ow_json_int(bound->page),
                         ow_json_int(bound->count),
                         ow_json_int(bound->big),
                         ow_json_int((int64_t)bound->huge),
                         ow_json_double(bound->ratio),
                         ow_json_bool(bound->flag),
                         bound->extra,
                         text_list_to_json(bound->tags),
                         text_list_to_json(bound->boxes),
                         ids,
                         weights};
    ow_json *output = ow_json_object();
    for (size_t i = 0; i < sample_model.count; i++) {
        const char *member = sample_model.bindings[i].member;
        ow_json_set(output, member, values[i]);
        if (ow_given(req, member))
            ow_json_push(given, ow_json_string(member));
    }
    return ow_send_json(req, ow_json_set(output, "given", given));
}

struct order {
    int id;
    const char *note;
    bool gift;
    ow_int_list lines;
    ow_json *address;
};

static const ow_model order_model = OW_MODEL(
    struct order, OW_BIND(struct order, id, .required = true),
    OW_BIND(struct order, note, .required = true), OW_BIND(struct order, gift, .fallback = "on"),
    OW_BIND(struct order, lines, .required = true));
static const ow_model id_model = OW_MODEL(struct order, OW_BIND(struct order, id, .range = {1, 9}));
static const ow_model address_model =
    OW_MODEL(struct order, OW_BIND(struct order, address, .required = true));

static ow_status accept_request(ow_request *) {
    return OW_OK;
}

static ow_status read_model(ow_request *req) {
    (void)ow_model_of(req);
    (void)ow_given(req, "nothing");
    return OW_OK;
}

static ow_status add_bound_header(ow_request *req, void *) {
    return ow_add_header(req, "Bound", ow_model_of(req) ? "yes" : "no");
}

static const ow_binding invalid_bindings[] = {
    OW_BIND(sample, text, .range = {1, 2}),
    OW_BIND(sample, tiny, .range = {1}),
    OW_BIND(sample, port, .max_length = 1),
    OW_BIND(sample, code, .min_length = 2, .max_length = 1),
    OW_BIND(sample, big, .max_items = 1),
    OW_BIND(sample, page, .fallback = "x"),
    OW_BIND(sample, flag, .required = true, .fallback = "on"),
    OW_BIND(sample, extra, .from = OW_FROM_QUERY),
};

static const ow_model duplicate_name_model =
    OW_MODEL(sample, OW_BIND(sample, text), OW_BIND(sample, secret, .name = "TEXT"));

static void declare_invalid_models(ow_app *app) {
    static ow_model models[sizeof invalid_bindings / sizeof *invalid_bindings];
    for (size_t i = 0; i < sizeof models / sizeof *models; i++) {
        models[i] = (ow_model){"sample", sizeof(sample), &invalid_bindings[i], 1};
        ow_route(app, "/mistake", accept_request, .model = &models[i]);
    }
    ow_route(app, "/mistake", accept_request, .model = &duplicate_name_model);
    ow_openapi(app, "no-slash");
}

int main(int argc, char **argv) {
    static const ow_filter bound_header_filter = {.authorize = add_bound_header,
                                                  .result_before = add_bound_header};
    ow_app *app = ow_app_new(argc, argv);
    ow_openapi(app, "/openapi.json", .title = "The \"shop\"", .version = "1.2");
    ow_route(app, "/", read_model);
    ow_route(app, "GET /plain", read_model, .model = &id_model);

    ow_controller *api = ow_controller_new(app, "/api", .filters = ow_filters(&ow_handle_error));
    ow_openapi(api, "/untitled.json");
    ow_route(api, "/sample", send_model, .model = &sample_model,
             .filters = ow_filters(&bound_header_filter));
    ow_route(api, "POST /blocking", send_model, .model = &sample_model, .blocking = true);
    ow_route_pair(api, "POST /pair", accept_request, send_model, .model = &sample_model);
    ow_route(api, "POST /sample/{page}/{TEXT...}", send_model, .model = &sample_model);
    ow_route(api, "POST /orders", accept_request, .model = &order_model, .summary = "Orders it");
    ow_route(api, "/orders/{number}", accept_request, .summary = "Any");
    ow_route(api, "PUT /orders/{id}", accept_request, .model = &id_model, .summary = "Replaces it");
    ow_route(api, "POST /addresses", accept_request, .model = &address_model);
    ow_route(api, "GET /files/{path...}", accept_request, .summary = "Deep");
    ow_route(api, "DELETE /files/{path...}", accept_request);
    ow_route(api, "GET /files/{name}", accept_request, .summary = "Shallow");
    ow_route(api, "PROPFIND /dav", accept_request);
    if (*ow_app_setting(app, "test.mistakes", "", "Declares bad models"))
        declare_invalid_models(app);
    return ow_app_run(app);
}
