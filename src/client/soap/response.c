/* Decodes a SOAP response. Both SOAP versions are accepted, since a server reports a version
 * mismatch in its own version. A Fault is recognized whatever the HTTP status. */
#include "client/soap/soap.h"

#include "async/thread_pool.h"
#include "async/trace.h"

#include <stdio.h>

enum { MAX_INLINE_PARSE_SIZE = 32 * 1024 }; /* bytes, which take under a millisecond to read */

/* The results are stored here first, since the call may be cancelled while a pool thread parses. */
typedef struct soap_parser {
    ow_soap_call *call;
    ow_client_response *response;
    ow_message message;
    ow_arena *arena; /* for the results */
    ow_xml_document document;
    ow_str ns;       /* the envelope's */
    size_t max_size; /* of the response, with its references expanded */

    ow_status status;
    ow_json *result;
    ow_soap_envelope *envelope;
} soap_parser;

typedef struct soap_parse_work {
    soap_parser parser;
    ow_arena arena;
    ow_work_item work;
    ow_observer observer;
} soap_parse_work;

static ow_status fail_parse(soap_parser *self, const char *reason) {
    (void)snprintf(self->document.error.text, sizeof self->document.error.text, "%s", reason);
    return OW_BAD_INPUT;
}

static const ow_xml_node *find_child(const soap_parser *self, const ow_xml_node *parent,
                                     const char *name) {
    return parent ? ow_xml_find(parent->children, self->ns, name) : NULL;
}

/* In SOAP 1.1 a Fault's parts are in no namespace, though some servers use the envelope's. */
static const ow_xml_node *find_fault_field(const soap_parser *self, const ow_xml_node *fault,
                                           const char *name) {
    const ow_xml_node *found = ow_xml_find(fault->children, OW_STR(""), name);
    return found ? found : find_child(self, fault, name);
}

static const char *get_text(const ow_xml_node *node) {
    return node ? node->text : "";
}

static ow_status store_fault(soap_parser *self, ow_str code, ow_str subcode,
                             const ow_xml_node *text, const ow_xml_node *detail) {
    ow_soap_fault *fault = &self->envelope->fault;
    fault->code = ow_arena_copy(self->arena, code);
    fault->subcode = ow_arena_copy(self->arena, subcode.data ? subcode : OW_STR(""));
    fault->text = ow_arena_copy(self->arena, ow_xml_trim(ow_str_of(get_text(text))));
    OW_TRY(ow_xml_to_json(&self->document, detail, self->arena, &fault->detail));
    return fault->code && fault->subcode && fault->text ? OW_SOAP_FAULT : OW_NO_MEMORY;
}

static bool is_standard_code_11(ow_str code) {
    return ow_str_equal(code, OW_STR("Client")) || ow_str_equal(code, OW_STR("Server")) ||
           ow_str_equal(code, OW_STR("MustUnderstand")) ||
           ow_str_equal(code, OW_STR("VersionMismatch"));
}

/* SOAP 1.1 has no subcode, so WCF sends the application's subcode as the whole faultcode. */
static ow_status read_fault_11(soap_parser *self, const ow_xml_node *fault) {
    ow_str rest = ow_xml_get_local_name(get_text(find_fault_field(self, fault, "faultcode")));
    ow_str code = ow_str_cut(&rest, '.');
    ow_str subcode = rest.len || is_standard_code_11(code) ? rest : code;
    return store_fault(self, code, subcode, find_fault_field(self, fault, "faultstring"),
                       find_fault_field(self, fault, "detail"));
}

static ow_status read_fault_12(soap_parser *self, const ow_xml_node *fault) {
    const ow_xml_node *code = find_child(self, fault, "Code"), *innermost = NULL;
    for (const ow_xml_node *node = find_child(self, code, "Subcode"); node;
         node = find_child(self, node, "Subcode"))
        innermost = node;
    return store_fault(self, ow_xml_get_local_name(get_text(find_child(self, code, "Value"))),
                       ow_xml_get_local_name(get_text(find_child(self, innermost, "Value"))),
                       find_child(self, find_child(self, fault, "Reason"), "Text"),
                       find_child(self, fault, "Detail"));
}

/* The value of the first child element of `element`, skipping attributes and text. */
static ow_json *get_first_child(const ow_json *element) {
    for (size_t i = 0; ow_json_is_container(element) && i < ow_json_count(element); i++) {
        if (ow_is_one_of(*ow_json_key_at(element, i).data, "@#"))
            continue;
        ow_json *value = ow_json_at(element, i);
        return ow_json_type_of(value) == OW_JSON_ARRAY ? ow_json_at(value, 0) : value;
    }
    return nullptr;
}

static ow_status read_envelope(soap_parser *self) {
    const ow_xml_node *root = self->document.root;
    bool is_12 = ow_xml_has_name(root, OW_STR(OW_SOAP_12_NS), "Envelope");
    if (!is_12 && !ow_xml_has_name(root, OW_STR(OW_SOAP_11_NS), "Envelope"))
        return fail_parse(self, "the root element is not a SOAP 1.1 or 1.2 Envelope");
    self->ns = ow_json_get_text(root->ns);
    const ow_xml_node *body = find_child(self, root, "Body");
    if (!body)
        return fail_parse(self, "the Envelope has no Body");
    OW_TRY(ow_xml_resolve_references(&self->document, body, self->max_size));
    ow_soap_envelope *envelope = self->envelope = ow_arena_alloc(self->arena, sizeof *envelope);
    if (!envelope)
        return OW_NO_MEMORY;
    *envelope = (ow_soap_envelope){};
    OW_TRY(ow_xml_to_json(&self->document, find_child(self, root, "Header"), self->arena,
                          &envelope->headers));
    OW_TRY(ow_xml_to_json(&self->document, body, self->arena, &envelope->body));
    const ow_xml_node *fault = find_child(self, body, "Fault");
    if (fault)
        return is_12 ? read_fault_12(self, fault) : read_fault_11(self, fault);
    self->result = get_first_child(envelope->body);
    return OW_OK;
}

/* The charset of Content-Type, which overrides the XML declaration (RFC 7303, section 3.2). */
static ow_str get_charset(const ow_message *response) {
    const char *type = ow_headers_find(response->headers, "Content-Type");
    for (ow_str rest = ow_str_or_empty(type); rest.len;) {
        ow_str parameter = ow_str_trim(ow_str_cut(&rest, ';'));
        if (ow_str_starts_with_nocase(parameter, OW_STR("charset="))) {
            const char *value = parameter.data + strlen("charset=");
            value += *value == '"';
            return (ow_str){value, strcspn(value, "\"; \t")};
        }
    }
    return OW_STR("");
}

static ow_status parse_response(soap_parser *self) {
    const ow_message *response = &self->message;
    if (!response->body.len) /* valid only for a one-way operation */
        return response->status == 202 || response->status == 204
                   ? OW_OK
                   : fail_parse(self, "the body is empty");
    ow_str charset = get_charset(response);
    const char *encoding = charset.len ? ow_arena_copy(&self->document.arena, charset) : NULL;
    if (charset.len && !encoding)
        return OW_NO_MEMORY;
    OW_TRY(ow_xml_read(&self->document, response->body, encoding));
    return read_envelope(self);
}

static void run_parser(soap_parser *self) {
    self->status = parse_response(self);
    ow_arena_release(&self->document.arena);
}

static void settle_call(const soap_parser *self) {
    ow_http_call *call = &self->call->call;
    const ow_soap_fault *fault = self->status == OW_SOAP_FAULT ? &self->envelope->fault : nullptr;
    ow_status status = self->status;
    int code = self->message.status;
    call->response = self->response;
    call->response->json = self->result;
    self->call->envelope = self->envelope;
    if (status == OW_OK || status == OW_SOAP_FAULT || (status == OW_BAD_INPUT && code >= 400))
        call->future.outcome_unknown = ow_http_call_is_outcome_unknown(call, code);
    if (fault)
        ow_future_fail(&call->future, status, "SOAP Fault %.100s%s%.100s: %.500s", fault->code,
                       *fault->subcode ? "." : "", fault->subcode, fault->text);
    else if (status == OW_BAD_INPUT)
        ow_future_fail(&call->future, code >= 400 ? OW_ERROR_REPLY : OW_BAD_REPLY,
                       "the response, with status %d, is not SOAP: %s", code,
                       self->document.error.text);
    else if (status == OW_OK && code >= 300)
        ow_future_fail(&call->future, OW_ERROR_REPLY, "the response status is %d", code);
    else
        ow_future_settle(&call->future, status);
}

static void run_parse_work(ow_work_item *work) {
    run_parser(&OW_CONTAINER_OF(work, soap_parse_work, work)->parser);
}

static void on_parse_work_done(ow_work_item *work) {
    soap_parse_work *self = OW_CONTAINER_OF(work, soap_parse_work, work);
    ow_future *future = &self->parser.call->call.future;
    ow_arena_merge(work->scope->arena, &self->arena);
    if (ow_future_is_pending(future)) {
        ow_list_remove(&self->observer.link);
        settle_call(&self->parser);
    }
}

static void on_cancelled(ow_observer *observer, ow_future *) {
    ow_work_cancel(&OW_CONTAINER_OF(observer, soap_parse_work, observer)->work);
}

/* The service has already executed the operation, so the work bypasses the pool's queue limit. */
static void parse_on_thread(ow_http_call *call, soap_parser initial) {
    static const ow_work_kind kind = {run_parse_work, on_parse_work_done};
    ow_scope *scope = call->future.scope;
    soap_parse_work *self = ow_arena_alloc(scope->arena, sizeof *self);
    if (!self) {
        ow_future_settle(&call->future, OW_NO_MEMORY);
        return;
    }
    *self = (soap_parse_work){.parser = initial};
    self->parser.arena = &self->arena;
    self->parser.max_size = OW_MIN(call->request.options->max_response_size, OW_XML_MAX_SIZE);
    if (!ow_work_submit(&self->work, &kind, &scope->loop->thread_pools->network, scope, true)) {
        ow_future_fail(&call->future, OW_BUSY, "cannot start a thread to parse the SOAP response");
        return;
    }
    /* A call cancelled during parsing has no response, although the service executed it. */
    call->response = NULL;
    ow_future_observe(&call->future, &self->observer, on_cancelled);
}

/* Falls back to a thread if the response's references expand past MAX_INLINE_PARSE_SIZE. */
static void parse_on_loop(ow_http_call *call, soap_parser initial) {
    soap_parser self = initial;
    self.max_size = OW_MIN(call->request.options->max_response_size, MAX_INLINE_PARSE_SIZE);
    run_parser(&self);
    if (self.document.exceeds_max_size)
        parse_on_thread(call, initial);
    else
        settle_call(&self);
}

static void decode_response(ow_http_call *call) {
    soap_parser self = {.call = (ow_soap_call *)call,
                        .response = call->response,
                        .message = call->response->message,
                        .arena = call->future.scope->arena};
    call->future.outcome_unknown = call->future.writes; /* until the response is decoded */
    if (self.message.body.len > OW_XML_MAX_SIZE) {
        ow_future_fail(&call->future, OW_REPLY_TOO_LARGE,
                       "the response body of %zu bytes exceeds the XML limit of %d bytes",
                       self.message.body.len, OW_XML_MAX_SIZE);
    } else if (self.message.body.len > MAX_INLINE_PARSE_SIZE) {
        parse_on_thread(call, self);
    } else {
        parse_on_loop(call, self);
    }
}

static void add_span_attributes(const ow_http_call *call, ow_span_attributes *out) {
    const char *operation = ((const ow_soap_call *)call)->operation;
    if (!operation)
        return;
    out->operation = ow_str_of(operation);
    ow_span_attributes_add(out, "rpc.system", "soap");
    ow_span_attributes_add(out, "rpc.method", operation);
}

const ow_call_decoder ow_soap_decoder = {decode_response, add_span_attributes};

static const ow_soap_call *as_soap_call(const ow_future *future, const char *caller) {
    const ow_soap_call *call = (const ow_soap_call *)future;
    bool readable = ow_future_check_readable(future, &ow_http_call_kind, caller);
    return readable && call->call.decoder == &ow_soap_decoder ? call : NULL;
}

const ow_soap_fault *ow_result_soap_fault(const ow_future *call) {
    const ow_soap_call *self = as_soap_call(call, __func__);
    return self && call->status == OW_SOAP_FAULT ? &self->envelope->fault : NULL;
}

ow_json *ow_result_soap_headers(const ow_future *call) {
    const ow_soap_call *self = as_soap_call(call, __func__);
    return self && self->envelope ? self->envelope->headers : NULL;
}

ow_json *ow_result_soap_body(const ow_future *call) {
    const ow_soap_call *self = as_soap_call(call, __func__);
    return self && self->envelope ? self->envelope->body : NULL;
}
