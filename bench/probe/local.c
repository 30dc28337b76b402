/* The probe's routes that call no other service. */
#include "probe.h"

#include <math.h>
#include <time.h>

static ow_status plaintext(ow_request *req) {
    return ow_send_text(req, "Hello, World!", .content_type = "text/plain");
}

static ow_status json(ow_request *req) {
    return ow_send_json(req,
                        ow_json_set(ow_json_object(), "message", ow_json_string("Hello, World!")));
}

static ow_status echo(ow_request *req) {
    ow_str body;
    OW_TRY(ow_upload_read(ow_raw_body(req), &body));
    return body.len ? ow_send_bytes(req, body) : ow_send_text(req, "OK");
}

static ow_status wait_then_respond(ow_request *req) {
    OW_TRY(ow_sleep(ow_query_int(req, "ms", 0, 0, PROBE_MAX_MS)));
    return ow_send_text(req, "done");
}

static ow_json *as_json(ow_entries pairs) {
    ow_json *list = ow_json_array();
    for (size_t i = 0; i < pairs.count; i++) {
        ow_json *pair = ow_json_array();
        ow_json_push(pair, ow_json_str(pairs.items[i].name));
        ow_json_push(pair, ow_json_str(pairs.items[i].value));
        ow_json_push(list, pair);
    }
    return list;
}

static ow_json *files_as_json(ow_uploads files) {
    ow_json *list = ow_json_array();
    for (size_t i = 0; i < files.count; i++) {
        ow_json *file = ow_json_array();
        ow_json_push(file, ow_json_string(files.items[i].field));
        ow_json_push(file, ow_json_string(files.items[i].filename));
        ow_json_push(file, ow_json_int((int64_t)files.items[i].size));
        ow_json_push(list, file);
    }
    return list;
}

static ow_status inspect(ow_request *req) {
    ow_json *seen = ow_json_object();
    ow_json_set(seen, "query", as_json(ow_all_query(req)));
    ow_json_set(seen, "form", as_json(ow_all_form(req)));
    ow_json_set(seen, "cookies", as_json(ow_all_cookies(req)));
    ow_json_set(seen, "files", files_as_json(ow_all_uploads(req)));
    return ow_send_json(req, seen);
}

static ow_status json_echo(ow_request *req) {
    return ow_send_json(req, ow_body_json(req));
}

static ow_status burn(ow_request *req) {
    int64_t n = ow_query_int(req, "n", 0, 0, INT32_MAX);
    double x = 0;
    for (int64_t i = 1; i <= n; i++)
        x = sqrt(x + (double)i);
    return ow_send_json(req, ow_json_double(x));
}

/* Wrong on purpose: every other request of this loop waits too. */
static ow_status stall(ow_request *req) {
    int64_t ms = ow_query_int(req, "ms", 0, 0, PROBE_MAX_MS);
    (void)nanosleep(&(struct timespec){ms / 1000, ms % 1000 * 1000000}, NULL);
    return ow_send_text(req, "done");
}

/* Left to the processor: UndefinedBehaviorSanitizer would stop it first. */
[[gnu::no_sanitize("undefined")]] static ow_status crash(ow_request *) {
    static volatile int *volatile null_pointer;
    *null_pointer = 1; /* NOLINT(clang-analyzer-core.NullDereference) */
    return OW_OK;
}

void probe_local_routes(ow_app *app) {
    ow_route(app, "GET /plaintext", plaintext);
    ow_route(app, "GET /json", json);
    ow_route(app, "/", echo);
    ow_route(app, "GET /wait", wait_then_respond);
    ow_route(app, "GET /inspect", inspect);
    ow_route(app, "POST /inspect", inspect);
    ow_route(app, "POST /json-echo", json_echo);
    ow_route(app, "GET /burn", burn);
    ow_route(app, "GET /stall", stall);
    ow_route(app, "GET /crash", crash);
}
