/* Builds a SOAP request from an operation and its arguments: the envelope and HTTP headers. */
#include "client/soap/soap.h"

#include "client/upstream/upstream.h"
#include <sys/random.h>

/* The buffers are freed once the HTTP call has made its copies. */
typedef struct soap_request {
    const ow_soap_options *options;
    const ow_upstream *upstream;
    ow_str ns;
    ow_buf quoted_action, content_type;
    ow_xml_writer envelope;
} soap_request;

/* The rule by which both WCF and ASMX name an action, unless the service overrides it. */
static void build_action(soap_request *self, const char *operation) {
    const ow_soap_options *options = self->options;
    ow_str name = ow_str_of(operation), ns = ow_xml_cut_namespace(&name, self->ns);
    const char *separator = ns.len && ns.data[ns.len - 1] == '/' ? "" : "/";
    if (!ns.len && options->contract) /* WCF's form for a contract with no namespace */
        separator = "urn:";
    if (options->action)
        ow_buf_printf(&self->quoted_action, "\"%s\"", options->action);
    else
        ow_buf_printf(&self->quoted_action, "\"%.*s%s%s%s%s\"", OW_STR_ARGS(ns), separator,
                      options->contract ? options->contract : "", options->contract ? "/" : "",
                      name.data);
}

static ow_str get_action(const soap_request *self) {
    return (ow_str){self->quoted_action.data + 1, self->quoted_action.len - 2};
}

/* A random UUID (RFC 9562, section 5.4). */
static void add_message_id(ow_xml_writer *writer) {
    uint16_t bits[8] = {0};
    if (getrandom(bits, sizeof bits, GRND_NONBLOCK) != sizeof bits) {
        writer->status = OW_FAILED;
        writer->error = (ow_xml_error){"cannot generate a MessageID: getrandom failed"};
    }
    ow_buf_printf(&writer->out,
                  "<a:MessageID>urn:uuid:%04x%04x-%04x-4%03x-%04x-%04x%04x%04x</a:MessageID>",
                  bits[0], bits[1], bits[2], bits[3] & 0xFFFU, (bits[4] & 0x3FFFU) | 0x8000U,
                  bits[5], bits[6], bits[7]);
}

static void add_addressing(soap_request *self) {
    ow_xml_writer *writer = &self->envelope;
    ow_buf_add(&writer->out, OW_STR("<a:Action s:mustUnderstand=\"1\">"));
    ow_xml_add_text(writer, get_action(self));
    ow_buf_add(&writer->out, OW_STR("</a:Action>"));
    add_message_id(writer);
    ow_buf_add(&writer->out, OW_STR("<a:To s:mustUnderstand=\"1\">"));
    ow_xml_add_text(writer, self->upstream->origin.text);
    ow_xml_add_text(writer, self->upstream->base_path);
    ow_xml_add_text(writer, ow_str_or_empty(self->options->path));
    ow_buf_add(&writer->out, OW_STR("</a:To>"));
}

static void add_soap_header(soap_request *self) {
    ow_buf *out = &self->envelope.out;
    if (self->options->addressing) {
        ow_buf_add(out, OW_STR("<s:Header xmlns:a=\"http://www.w3.org/2005/08/addressing\">"));
        add_addressing(self);
    } else {
        ow_buf_add(out, OW_STR("<s:Header>"));
    }
    ow_xml_add_children(&self->envelope, self->ns, self->options->soap_headers);
    ow_buf_add(out, OW_STR("</s:Header>"));
}

static void build_envelope(soap_request *self, const char *operation, const ow_json *arguments) {
    static const ow_json_container empty_object = {.head.type = OW_JSON_OBJECT};
    ow_buf *out = &self->envelope.out;
    ow_buf_printf(out, "<s:Envelope xmlns:s=\"%s\">",
                  self->options->version == OW_SOAP_12 ? OW_SOAP_12_NS : OW_SOAP_11_NS);
    if (self->options->addressing || self->options->soap_headers)
        add_soap_header(self);
    ow_buf_add(out, OW_STR("<s:Body>"));
    ow_xml_add_element(&self->envelope, self->ns, ow_str_of(operation),
                       arguments ? arguments : &empty_object.head);
    ow_buf_add(out, OW_STR("</s:Body></s:Envelope>"));
}

/* The caller's HTTP headers, and in SOAP 1.1 the action. NULL for lack of memory. */
static const char *const *build_http_headers(const soap_request *self, ow_arena *arena) {
    const char *const *user_headers = self->options->headers;
    size_t count = 0;
    while (user_headers && user_headers[count])
        count += 2;
    const char **headers = ow_arena_alloc(arena, (count + 3) * sizeof *headers);
    if (!headers)
        return NULL;
    for (size_t i = 0; i < count; i++)
        headers[i] = user_headers[i];
    headers[count] = "SOAPAction";
    headers[count + 1] = self->options->version == OW_SOAP_12 ? NULL : self->quoted_action.data;
    headers[count + 2] = NULL;
    return headers;
}

static void send_request(ow_http_call *call, soap_request *self) {
    if (self->options->version == OW_SOAP_12)
        ow_buf_printf(&self->content_type, "application/soap+xml; charset=utf-8; action=%s",
                      self->quoted_action.data);
    else
        ow_buf_printf(&self->content_type, "text/xml; charset=utf-8");
    ow_call_options options = {.body = ow_buf_as_str(&self->envelope.out),
                               .content_type = self->content_type.data,
                               .headers = build_http_headers(self, call->future.scope->arena)};
    if (self->envelope.out.failed || self->content_type.failed || !options.headers) {
        ow_future_settle(&call->future, OW_NO_MEMORY);
        return;
    }
    const char *path = self->options->path ? self->options->path : "";
    call->request.is_read_only = self->options->read_only;
    ow_http_call_send(call, self->upstream, (ow_target){.text = path}, &options);
}

static void build_and_send(ow_http_call *call, soap_request *self, const char *operation,
                           const ow_json *arguments) {
    build_action(self, operation);
    if (self->quoted_action.failed) {
        ow_future_settle(&call->future, OW_NO_MEMORY);
        return;
    }
    build_envelope(self, operation, arguments);
    if (self->envelope.status != OW_OK)
        ow_future_fail(&call->future, self->envelope.status, "%s", self->envelope.error.text);
    else if (strcspn(get_action(self).data, "\"\\") != get_action(self).len)
        ow_future_fail(&call->future, OW_BAD_INPUT,
                       "the SOAP action contains a quote or a backslash");
    else
        send_request(call, self);
}

static bool is_object_or_null(const ow_json *value) {
    return !value || value->type == OW_JSON_OBJECT;
}

ow_future *ow_soap_with(ow_upstream *upstream, const char *operation, const ow_json *arguments,
                        const ow_soap_options *options) {
    static const ow_soap_options default_options;
    options = options ? options : &default_options;
    ow_future *future = ow_future_new(sizeof(ow_soap_call), &ow_http_call_kind, "ow_soap");
    if (!ow_future_is_pending(future))
        return future;
    if (!upstream || !operation || !is_object_or_null(arguments) ||
        !is_object_or_null(options->soap_headers)) {
        ow_fail_current_scope(OW_MISUSE,
                              "ow_soap needs an upstream and an operation, and takes its arguments "
                              "and its SOAP headers as objects");
        return future;
    }
    ow_soap_call *soap = (ow_soap_call *)future;
    soap->call.decoder = &ow_soap_decoder;
    soap->call.request.is_rpc = true;
    future->writes = !options->read_only;
    if (future->scope->trace)
        soap->operation = ow_arena_copy(future->scope->arena, ow_str_of(operation));
    soap_request self = {.options = options,
                         .upstream = upstream,
                         .ns = ow_str_of(options->ns ? options->ns : "http://tempuri.org/")};
    build_and_send(&soap->call, &self, operation, arguments);
    ow_buf_free(&self.quoted_action);
    ow_buf_free(&self.content_type);
    ow_buf_free(&self.envelope.out);
    return future;
}
