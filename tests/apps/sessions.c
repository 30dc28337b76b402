/* Cookies, sessions and the built-in authorization filters, driven by the query. */
#include <outwait.h>
#include <string.h>
#include <unistd.h>

static bool has_flag(ow_request *req, const char *flag) {
    return ow_query(req, flag) != NULL;
}

static ow_status change_cookie(ow_request *req) {
    ow_cookie_options options = {
        .max_age_ms = ow_query_int(req, "max_age_ms", 0, INT64_MIN, INT64_MAX),
        .path = ow_query(req, "path"),
        .domain = ow_query(req, "domain"),
        .same_site = (ow_same_site)ow_query_int(req, "same_site", 0, 0, 9),
        .for_scripts = has_flag(req, "for_scripts"),
        .secure = has_flag(req, "secure"),
    };
    const char *name = ow_query(req, "name");
    if (has_flag(req, "after")) {
        ow_set_cookie(req, name, "earlier");
        ow_set_cookie(req, "other", "kept");
    }
    return has_flag(req, "remove")
               ? ow_remove_cookie_with(req, name, &options)
               : ow_set_cookie_with(req, name, ow_query(req, "value"), &options);
}

static ow_status run_step(ow_request *req, const char *step, ow_str value) {
    if (!strcmp(step, "a") || !strcmp(step, "b"))
        return ow_session_set(req, step, ow_json_str(value));
    if (!strcmp(step, "push")) {
        ow_json *list = ow_session_get(req, "a");
        list = ow_json_push(list ? list : ow_json_array(), ow_json_str(value));
        return value.len ? ow_session_set(req, "a", list) : OW_OK;
    }
    if (!strcmp(step, "remove"))
        return ow_session_remove(req, value.data);
    if (!strcmp(step, "clear"))
        return ow_session_clear(req);
    if (!strcmp(step, "in"))
        return ow_sign_in(req, value.data);
    if (!strcmp(step, "out"))
        return ow_sign_out(req);
    return strcmp(step, "fail") == 0 ? OW_FAILED : OW_OK;
}

/* Runs the query's steps whose names start with `stage`. */
static ow_status run_steps(ow_request *req, const char *stage) {
    ow_entries steps = ow_all_query(req);
    for (size_t i = 0; i < steps.count; i++)
        if (!strncmp(steps.items[i].name.data, stage, strlen(stage)))
            OW_TRY(run_step(req, steps.items[i].name.data + strlen(stage), steps.items[i].value));
    return OW_OK;
}

static ow_status send_session(ow_request *req) {
    ow_json *output = ow_json_set(ow_json_object(), "user", ow_json_string(ow_user(req)));
    ow_json_set(output, "a", ow_session_get(req, "a"));
    return ow_send_json(req, ow_json_set(output, "b", ow_session_get(req, "b")));
}

static ow_status run_action(ow_request *req) {
    OW_TRY(run_steps(req, ""));
    return send_session(req);
}

static ow_status start_pair(ow_request *req) {
    return run_steps(req, "");
}

static ow_status outlive_request(ow_request *req) {
    ow_set_timeout(req, 0);
    while (!ow_cancelled()) {
        ow_session_remove(req, "a");
        ow_session_set(req, "a", ow_json_int(1));
        usleep(1000);
    }
    return ow_sign_in(req, "late");
}

static ow_status on_authorize(ow_request *req, void *) {
    return run_steps(req, "before.");
}

static ow_status on_result_before(ow_request *req, void *) {
    return run_steps(req, "after.");
}

static ow_status on_error(ow_request *req, void *) {
    OW_TRY(run_steps(req, "error."));
    return has_flag(req, "recover") ? send_session(req) : OW_OK;
}

static ow_status on_result_after(ow_request *req, void *) {
    if (has_flag(req, "log"))
        ow_log_info("sent", ow_field("user", ow_user(req)));
    return run_steps(req, "sent.");
}

static ow_status check_token(ow_request *, const char *token, bool *valid, void *state) {
    OW_TRY(ow_sleep(1));
    *valid = strcmp(token, "bad") != 0;
    return strcmp(token, state) == 0 ? OW_FAILED : OW_OK;
}

static ow_status send_ok(ow_request *req) {
    return ow_send_text(req, "ok");
}

int main(int argc, char **argv) {
    static const ow_filter hooks = {.authorize = on_authorize,
                                    .result_before = on_result_before,
                                    .on_error = on_error,
                                    .result_after = on_result_after};
    ow_app *app = ow_app_new(argc, argv);
    ow_route(app, "/cookie", change_cookie);

    ow_controller *session = ow_controller_new(app, "/session", .filters = ow_filters(&hooks));
    ow_route(session, "/plain", run_action);
    ow_route(session, "/blocking", run_action, .blocking = true);
    ow_route_pair(session, "/pair", start_pair, send_session);
    ow_route(session, "/late", outlive_request, .blocking = true);

    const char *sign_in = ow_app_setting(app, "test.sign_in", "/private/sign-in", "Or empty");
    if (*sign_in) {
        ow_controller *private = ow_controller_new(app, "/private");
        ow_use(private, ow_require_sign_in(app, sign_in));
        ow_route(private, "GET /sign-in", send_ok);
        ow_route(private, "/{rest...}", send_ok);
    }
    ow_route(app, "/listed", send_ok,
             .filters = ow_filters(ow_require_bearer(app, .setting = "api.tokens")));
    ow_route(app, "/checked", send_ok,
             .filters = ow_filters(ow_require_bearer(app, .check = check_token, .state = "down")));
    return ow_app_run(app);
}
