/* Chat rooms. Open the address that it prints in two tabs. */
#include <outwait.h>

extern const ow_embedded page; /* the directory public/, compiled in */

static ow_status announce(const char *room, const char *name, const char *text) {
    ow_json *line = ow_json_object();
    ow_json_set(line, "name", ow_json_string(name));
    ow_json_set(line, "text", ow_json_string(text));
    return ow_publish(room, ow_json_write(line));
}

static ow_status relay(ow_request *req, const char *room, const char *name) {
    OW_WHILE (true) {
        ow_websocket_message message;
        OW_TRY(ow_read_message(req, &message));
        OW_TRY(announce(room, name, message.data.data));
    }
}

static ow_status join(ow_request *req) {
    const char *room = ow_param(req, "room"), *name = ow_query(req, "name");
    if (!name || !*name)
        return ow_reject(req, 400, "give a name");
    OW_TRY(ow_start_websocket(req, .max_message = 4096));
    OW_TRY(ow_subscribe(req, room));
    OW_TRY(announce(room, name, "(joined)"));
    ow_status status = relay(req, room, name);
    OW_TRY(announce(room, name, "(left)"));
    return status;
}

int main(int argc, char **argv) {
    ow_app *app = ow_app_new(argc, argv);
    ow_static(app, "/", .embedded = &page);
    ow_route(app, "GET /rooms/{room}", join);
    return ow_app_run(app);
}
