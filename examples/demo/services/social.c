/* A mock for a slow social service. Its people are characters from books. */
#include "services.h"

#include <string.h>

#define ENVELOPE "{http://schemas.xmlsoap.org/soap/envelope/}Envelope"

enum { SLOW_MS = 400 };

static const struct {
    const char *feed, *from, *text;
} entries[] = {
    {"posts", "White Rabbit", "Running late again. Do not wait for me."},
    {"posts", "Penelope", "Year nineteen. The weaving is going fine."},
    {"posts", "Rip Van Winkle", "Just a short nap, back soon."},
    {"mentions", "Vladimir", "@you have you seen Godot?"},
    {"mentions", "Estragon", "@you we could go. We are not going."},
    {"messages", "Godot", "Not this evening, but surely tomorrow."},
    {"messages", "Phileas Fogg", "Eighty days is plenty <if> nothing blocks."},
};
enum { ENTRIES = sizeof entries / sizeof *entries };

static ow_status feed(ow_request *req) {
    OW_TRY(ow_sleep(SLOW_MS));
    ow_json *list = ow_json_array();
    for (size_t i = 0; i < ENTRIES; i++) {
        if (strcmp(entries[i].feed, ow_param(req, "name")) != 0)
            continue;
        ow_json *entry = ow_json_object();
        ow_json_set(entry, "from", ow_json_string(entries[i].from));
        ow_json_set(entry, "text", ow_json_string(entries[i].text));
        ow_json_push(list, entry);
    }
    return ow_send_json(req, list);
}

static ow_json *all_users(void) {
    ow_json *list = ow_json_array();
    for (size_t i = 0; i < ENTRIES; i++) {
        ow_json *user = ow_json_object();
        ow_json_set(user, "Id", ow_json_int((int64_t)i + 1));
        ow_json_set(user, "Name", ow_json_string(entries[i].from));
        ow_json_push(list, user);
    }
    return ow_json_set(ow_xml_object("urn:social:data"), "User", list);
}

static ow_status send_envelope(ow_request *req, int status, const char *name, ow_json *content) {
    ow_json *body = ow_json_set(ow_json_object(), name, content);
    return ow_send_bytes(req, ow_xml_write(ENVELOPE, ow_json_set(ow_json_object(), "Body", body)),
                         .status = status, .content_type = "text/xml; charset=utf-8");
}

/* A SOAP 1.1 service with one operation, which answers as WCF would. */
static ow_status users(ow_request *req) {
    ow_json *envelope = NULL;
    OW_TRY(ow_xml_parse(ow_body(req), ENVELOPE, &envelope));
    if (!ow_json_get(ow_json_get(envelope, "Body"), "GetUsers")) {
        ow_json *fault = ow_xml_object("");
        ow_json_set(fault, "faultcode", ow_json_string("Client"));
        ow_json_set(fault, "faultstring", ow_json_string("The only operation is GetUsers."));
        return send_envelope(req, 500, "Fault", fault);
    }
    OW_TRY(ow_sleep(SLOW_MS));
    return send_envelope(req, 200, "{urn:social}GetUsersResponse",
                         ow_json_set(ow_json_object(), "GetUsersResult", all_users()));
}

void add_social(ow_app *app) {
    ow_route(app, "GET /feeds/{name}", feed);
    ow_route(app, "POST /Users.svc", users);
}
