/* One download, twice. Both take as long; only the second holds a thread while it waits. */
#include "demo.h"

#include <curl/curl.h>

static void report(ow_request *req, size_t length) {
    ow_json_set(ow_view_data(req), "url", ow_json_string(download_urls[0]));
    ow_json_set(ow_view_data(req), "length", ow_json_int((int64_t)length));
}

/* As a page with a registered task. */

static ow_status download(ow_request *req, void *) {
    ow_future *call = ow_fetch(download_urls[0]);
    OW_TRY(ow_await(call));
    report(req, ow_result_body(call).len);
    return OW_OK;
}

static ow_status load(ow_request *req) {
    return ow_page_task(req, download, NULL);
}

static const ow_page page = {.view = "download", .load = load};

/* As a blocking action, which runs on the pool and so may use a library that blocks. */

static size_t count_bytes(char *, size_t size, size_t count, void *length) {
    *(size_t *)length += size * count;
    return ow_cancelled() ? 0 : size * count;
}

static ow_status download_blocking(ow_request *req) {
    size_t length = 0;
    CURL *curl = curl_easy_init();
    if (!curl)
        return OW_NO_MEMORY;
    curl_easy_setopt(curl, CURLOPT_URL, download_urls[0]);
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)ow_time_left_ms() + 1);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, count_bytes);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &length);
    CURLcode result = curl_easy_perform(curl);
    curl_easy_cleanup(curl);
    if (result != CURLE_OK)
        return ow_fail(OW_BAD_REPLY, "the download failed: %s", curl_easy_strerror(result));

    report(req, length);
    return ow_view(req, "download", ow_json_set(ow_json_object(), "blocking", ow_json_bool(true)));
}

static void stop_curl(void *) {
    curl_global_cleanup();
}

static ow_status start_curl(void *) {
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        return ow_fail(OW_FAILED, "libcurl could not be set up");
    return ow_defer(stop_curl, NULL);
}

void add_download(ow_app *app) {
    ow_app_on_start(app, start_curl, NULL);
    ow_route_page(app, "/download", &page);
    ow_route(app, "GET /download/blocking", download_blocking, .blocking = true);
}
