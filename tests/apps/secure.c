/* An application that reports a connection's TLS state, host and client certificate. */
#include <outwait.h>

static ow_upstream *service;

static ow_status describe_client(ow_request *req) {
    const ow_certificate *certificate = ow_client_certificate(req);
    ow_json *description = ow_json_object();
    ow_json_set(description, "secure", ow_json_bool(ow_is_secure(req)));
    ow_json_set(description, "host", ow_json_string(ow_host(req)));
    if (certificate) {
        ow_json_set(description, "subject", ow_json_string(certificate->subject));
        ow_json_set(description, "fingerprint", ow_json_string(certificate->fingerprint));
        for (size_t i = 0; i < certificate->names.count; i++)
            ow_json_set(description, certificate->names.items[i].name.data,
                        ow_json_string(certificate->names.items[i].value.data));
    }
    OW_TRY(ow_set_cookie(req, "seen", "yes"));
    return ow_send_json(req, description);
}

static ow_status call_upstream(ow_request *req) {
    ow_future *response = ow_get(service, "/who");
    OW_TRY(ow_await(response));
    return ow_send_json(req, ow_result_json(response));
}

int main(int argc, char **argv) {
    ow_app *app = ow_app_new(argc, argv);
    ow_app_default(app, "upstream.service.url", "http://127.0.0.1:9");
    service = ow_app_upstream(app, "service");
    ow_route(app, "GET /who", describe_client);
    ow_route(app, "POST /open", describe_client,
             .filters = ow_filters(ow_cors(app, .origins = "*")));
    ow_route(app, "GET /ask", call_upstream);
    return ow_app_run(app);
}
