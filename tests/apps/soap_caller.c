/* Makes the SOAP call that the request describes, and reports the result fields of its future. */
#include <outwait.h>

static ow_upstream *service;

static ow_json *describe_fault(const ow_soap_fault *fault) {
    ow_json *parts = ow_json_array();
    ow_json_push(parts, ow_json_string(fault->code));
    ow_json_push(parts, ow_json_string(fault->subcode));
    ow_json_push(parts, ow_json_string(fault->text));
    return ow_json_push(parts, fault->detail);
}

static ow_status make_call(ow_request *req) {
    ow_json *input = ow_body_json(req);
    ow_future *response = ow_soap(service, ow_param(req, "operation"),
                                  ow_json_get(input, "arguments"), .ns = "urn:people",
                                  .path = ow_query(req, "path"), .action = ow_query(req, "action"),
                                  .version = ow_query(req, "v12") ? OW_SOAP_12 : OW_SOAP_11,
                                  .read_only = ow_query(req, "read_only") != NULL,
                                  .soap_headers = ow_json_get(input, "headers"));
    OW_TRY(ow_await_settled(response));
    const ow_soap_fault *fault = ow_result_soap_fault(response);
    ow_json *report = ow_json_object();
    ow_json_set(report, "status", ow_json_string(ow_status_name(ow_result_status(response))));
    ow_json_set(report, "error", ow_json_string(ow_result_error(response)));
    ow_json_set(report, "unknown", ow_json_bool(ow_result_outcome_unknown(response)));
    ow_json_set(report, "fault", fault ? describe_fault(fault) : NULL);
    return ow_send_json(req, ow_json_set(report, "result", ow_result_json(response)));
}

int main(int argc, char **argv) {
    ow_app *app = ow_app_new(argc, argv);
    service = ow_app_upstream(app, "service");
    ow_route(app, "POST /{operation}", make_call);
    return ow_app_run(app);
}
