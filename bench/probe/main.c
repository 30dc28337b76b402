/* The probe's settings, which come from plainly named environment variables. */
#include "probe.h"

#include <stdlib.h>
#include <string.h>

static ow_status set_deadline(ow_request *req, void *) {
    int64_t ms = ow_query_int(req, "timeout_ms", -1, 0, PROBE_MAX_MS);
    if (ms >= 0)
        ow_set_timeout(req, ms);
    return OW_OK;
}

static const char *get_env_or_default(const char *name, const char *fallback) {
    const char *value = getenv(name);
    return value ? value : fallback;
}

int main(int argc, char **argv) {
    ow_app *app = ow_app_new(argc, argv);
    const char *host = get_env_or_default("UPSTREAM_HOST", "127.0.0.1"),
               *port = get_env_or_default("UPSTREAM_PORT", "80");
    bool bare_ipv6 = strchr(host, ':') && host[0] != '[';
    ow_app_default(app, "server.port", getenv("PORT"));
    ow_app_default(app, "tls.cert_file", getenv("TLS_CERT"));
    ow_app_default(app, "tls.key_file", getenv("TLS_KEY"));
    ow_app_default(app, "diagnostics.port", get_env_or_default("ADMIN_PORT", "off"));
    ow_app_default(app, "server.loops", get_env_or_default("LOOPS", "1"));
    ow_app_default(app, "upstream.items.url",
                   ow_format(bare_ipv6 ? "http://[%s]:%s" : "http://%s:%s", host, port));
    ow_app_default(app, "upstream.items.limit", getenv("UPSTREAM_LIMIT"));
    ow_app_default(app, "upstream.items.protocol", getenv("UPSTREAM_PROTOCOL"));
    ow_app_default(app, "upstream.items.hedge", getenv("UPSTREAM_HEDGE"));
    ow_app_default(app, "pool.threads", getenv("POOL_THREADS"));
    ow_app_default(app, "pool.queue", getenv("POOL_QUEUE"));
    ow_use(app, &(ow_filter){.authorize = set_deadline});
    probe_action_routes(app);
    probe_data_routes(app);
    probe_local_routes(app);
    probe_static_routes(app);
    probe_stream_routes(app);
    probe_sweep_routes(app);
    probe_page_routes(app);
    probe_upstream_routes(app);
    return ow_app_run(app);
}
