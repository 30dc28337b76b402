/* Posts, mentions and direct messages from a slow service: each alone as a pair, which holds no
 * stack while it waits, and all three at once in a coroutine action. */
#include "demo.h"

static ow_upstream *social;

static ow_json *add_feed(ow_json *model, const char *name, ow_future *call) {
    ow_json *feed = ow_json_object();
    ow_json_set(feed, "name", ow_json_string(name));
    ow_json_set(feed, "entries", ow_result_json(call));
    ow_json_push(ow_json_get(model, "feeds"), feed);
    return model;
}

static ow_json *no_feeds(void) {
    return ow_json_set(ow_json_object(), "feeds", ow_json_array());
}

static ow_status feed_async(ow_request *req) {
    const char *name = ow_state(req);
    ow_pair_track(req, "feed", ow_get(social, "/feeds/{}", name));
    return OW_OK;
}

static ow_status feed_completed(ow_request *req) {
    return render_view(req, "timeline",
                       add_feed(no_feeds(), ow_state(req), ow_pair_future(req, "feed")));
}

static ow_status everything(ow_request *req) {
    ow_future *posts = ow_get(social, "/feeds/posts");
    ow_future *mentions = ow_get(social, "/feeds/mentions");
    ow_future *messages = ow_get(social, "/feeds/messages");
    OW_TRY(ow_await_all(posts, mentions, messages));

    ow_json *model = no_feeds();
    add_feed(model, "posts", posts);
    add_feed(model, "mentions", mentions);
    add_feed(model, "messages", messages);
    return render_view(req, "timeline", model);
}

void add_timeline(ow_app *app) {
    social = ow_app_upstream(app, "social");
    ow_controller *timeline = ow_controller_new(app, "/timeline", .timeout_ms = 5000);
    ow_route(timeline, "GET /", everything);
    ow_route_pair(timeline, "GET /posts", feed_async, feed_completed, .state = "posts");
    ow_route_pair(timeline, "GET /mentions", feed_async, feed_completed, .state = "mentions");
    ow_route_pair(timeline, "GET /messages", feed_async, feed_completed, .state = "messages");
}
