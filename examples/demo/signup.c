/* A form with validation. A bad post comes back as it was typed, with its errors; a good one is
 * written to the database, and redirects so that a reload does not post it again. */
#include "demo.h"

#include <string.h>

typedef struct {
    const char *name, *email;
    int age;
    bool news;
} member;

static const ow_model member_model =
    OW_MODEL(member, OW_BIND(member, name, .required = true, .max_length = 40),
             OW_BIND(member, email, .required = true, .max_length = 100),
             OW_BIND(member, age, .range = {13, 150}), OW_BIND(member, news));

static ow_status load(ow_request *req) {
    ow_json_set(ow_view_data(req), "welcome", ow_session_get(req, "name"));
    return OW_OK;
}

/* Only a form whose fields are all valid gets here. */
static ow_status postback(ow_request *req) {
    const member *joining = ow_model_of(req);
    if (!strchr(joining->email, '@'))
        return ow_page_invalid(req, "email", "must have an @");
    ow_future *saved = ow_sql(store, "INSERT INTO member VALUES ($1, $2, NULLIF($3, 0), $4)",
                              joining->email, joining->name, joining->age, joining->news);
    OW_TRY(ow_await_settled(saved));
    if (ow_result_sql_error(saved) == OW_SQL_UNIQUE)
        return ow_page_invalid(req, "email", "is already signed up");
    OW_TRY(ow_await(saved));
    OW_TRY(ow_session_set(req, "name", ow_json_string(joining->name)));
    return ow_redirect(req, "/signup");
}

static const ow_page page = {
    .view = "signup",
    .form = &member_model,
    .load = load,
    .postback = postback,
};

void add_signup(ow_app *app) {
    ow_route_page(app, "/signup", &page);
}
