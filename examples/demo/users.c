/* One pair written twice, with Begin/End and with a completed event. They share the completed
 * handler. */
#include "demo.h"

static ow_upstream *social;

static ow_future *get_users(void) {
    return ow_soap(social, "GetUsers", NULL, .path = "/Users.svc", .ns = "urn:social",
                   .contract = "IUsers", .read_only = true);
}

static ow_json *parse_users(const ow_json *response) {
    ow_json *found = ow_xml_list(ow_json_get(response, "GetUsersResult"), "User");
    ow_json *users = ow_json_array();
    for (size_t i = 0; i < ow_json_count(found); i++) {
        ow_json *user = ow_json_object();
        ow_json_set(user, "id", ow_xml_number(ow_json_get(ow_json_at(found, i), "Id")));
        ow_json_set(user, "name", ow_json_get(ow_json_at(found, i), "Name"));
        ow_json_push(users, user);
    }
    return users;
}

static ow_status store_users(ow_request *req, void *call) {
    OW_TRY(ow_end(call)); /* an error surfaces here */
    ow_pair_set_json(req, "users", parse_users(ow_result_json(call)));
    return ow_pair_decrement(req, 1);
}

/* With Begin/End. Sync is how a callback reaches its request from any thread. This one is on the
 * request's loop already, so the function runs at once. */

static ow_status on_end(ow_future *call, void *req) {
    return ow_pair_sync(ow_pair_handle_of(req), store_users, call);
}

static ow_status list_with_begin(ow_request *req) {
    ow_pair_increment(req, 1);
    ow_begin(get_users(), on_end, req);
    return OW_OK;
}

/* With a completed event: subscribe, then start. Its handler needs no sync. */

static ow_status on_completed(ow_future *call, void *req) {
    return store_users(req, call);
}

static ow_status list_with_event(ow_request *req) {
    ow_event *completed = ow_event_new();
    ow_event_subscribe(completed, on_completed, req);
    ow_pair_increment(req, 1);
    ow_event_start(completed, get_users());
    return OW_OK;
}

static ow_status list_completed(ow_request *req) {
    return render_view(req, "users",
                       ow_json_set(ow_json_object(), "users", ow_pair_json(req, "users")));
}

void add_users(ow_app *app) {
    social = ow_app_upstream(app, "social");
    ow_controller *users = ow_controller_new(app, "/users");
    ow_route_pair(users, "GET /list", list_with_begin, list_completed);
    ow_route_pair(users, "GET /list-by-event", list_with_event, list_completed);
}
