/* The demo site. Its views, its style sheet and its own source are embedded in the program. */
#include "demo.h"

#include <sys/random.h>

extern const ow_embedded demo_views, demo_assets;

const char *download_urls[DOWNLOADS];

ow_status render_view(ow_request *req, const char *view, ow_json *model) {
    OW_TRY(ow_add_header(req, "Vary", "Accept"));
    return ow_wants_page(req) ? ow_view(req, view, model) : ow_send_json(req, model);
}

ow_json *format_milliseconds(double ms) {
    return ow_json_number(ow_format("%.1f", ms));
}

static ow_status home(ow_request *req) {
    return ow_view(req, "home", NULL);
}

/* A filter: every view can say how long its request took, and how little of that held a thread. */
static ow_status add_times(ow_request *req, void *) {
    ow_json_set(ow_view_data(req), "total_ms", format_milliseconds(ow_elapsed_ms(req)));
    ow_json_set(ow_view_data(req), "blocked_ms", format_milliseconds(ow_blocked_ms(req)));
    return OW_OK;
}

/* A real site sets session.keys, so that sessions outlive a restart. */
static const char *random_key(void) {
    unsigned long long words[4];
    if (getentropy(words, sizeof words) != 0)
        return NULL;
    return ow_format("%016llx%016llx%016llx%016llx", words[0], words[1], words[2], words[3]);
}

int main(int argc, char **argv) {
    ow_app *app = ow_app_new(argc, argv);
    for (int i = 0; i < DOWNLOADS; i++)
        download_urls[i] = ow_app_setting(app, ow_format("downloads.url%d", i + 1),
                                          ow_format("http://127.0.0.1:8081/reports/%d", i + 1),
                                          "What the download pages fetch");
    ow_app_default(app, "upstream.social.url", "http://127.0.0.1:8081");
    ow_app_default(app, "fetch.allowed_addresses", "127.0.0.1"); /* the mock downloads */
    ow_app_default(app, "session.keys", random_key());
    ow_app_sessions(app);
    ow_app_views(app, .embedded = &demo_views);
    ow_static(app, "/assets", .embedded = &demo_assets);
    ow_use(app, &ow_handle_error);
    ow_use(app, &(ow_filter){.result_before = add_times});

    ow_route(app, "GET /", home);
    add_store(app);
    add_product(app);
    add_download(app);
    add_downloads(app);
    add_timeline(app);
    add_users(app);
    add_finder(app);
    add_signup(app);
    add_source(app);
    return ow_app_run(app);
}
