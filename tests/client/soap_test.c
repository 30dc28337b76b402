/* SOAP calls, with responses in the formats of WCF and ASMX. */
/* wrap: XML_Parse */
#include "support/app_check.h"

#include <expat.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <string.h>

#define NS_11 "http://schemas.xmlsoap.org/soap/envelope/"
#define NS_12 "http://www.w3.org/2003/05/soap-envelope"
#define ENVELOPE(ns, body) "<s:Envelope xmlns:s=\"" ns "\"><s:Body>" body "</s:Body></s:Envelope>"
#define CHECK_JSON(value, expected) CHECK_TEXT(ow_json_write(value).data, expected)

static ow_upstream *service;
static ow_test_script *script;

static void declare_users(ow_app *app) {
    service = ow_app_upstream(app, "users");
    ow_app_default(app, "upstream.users.url", "https://users.invalid/Users.svc");
}

/* Each call uses a new path, so that it has its own mock. */
static ow_future *call_with_mock_response(int status, const char *type, const char *text) {
    static int count;
    const char *path = ow_format("/%d", count++);
    ow_test_reply(service, ow_format("POST %s", path), .status = status, .content_type = type,
                  .text = text);
    ow_future *call = ow_soap(service, "Get", NULL, .path = path);
    CHECK_OK(ow_await_settled(call));
    return call;
}

static void mock_accepted_response(void) {
    script = ow_test_reply(service, "POST /x", .status = 202);
}

static const ow_test_call *await_sent_call(ow_future *call) {
    CHECK(!ow_result_json(await_success(call)));
    return ow_test_call_at(script, ow_test_call_count(script) - 1);
}

APP_TEST(soap_11_has_a_quoted_action_and_qualified_arguments, declare_users) {
    mock_accepted_response();
    ow_json *ids = ow_json_set(ow_xml_object(OW_SOAP_ARRAYS), "int", ow_json_int(7));
    const ow_test_call *call = await_sent_call(
        ow_soap(service, "Get", ow_json_set(ow_json_object(), "ids", ids), .path = "/x",
                .contract = "IUsers", .headers = ow_headers("X-Key", "k")));
    CHECK_TEXT(ow_test_call_header(call, "SOAPAction"), "\"http://tempuri.org/IUsers/Get\"");
    CHECK_TEXT(ow_test_call_header(call, "Content-Type"), "text/xml; charset=utf-8");
    CHECK_TEXT(ow_test_call_header(call, "X-Key"), "k");
    CHECK_TEXT(call->body.data,
               ENVELOPE(NS_11, "<Get xmlns=\"http://tempuri.org/\"><ids><int "
                               "xmlns=\"" OW_SOAP_ARRAYS "\">7</int></ids></Get>"));
    call = await_sent_call(
        ow_soap(service, "Get", NULL, .path = "/x", .ns = "", .contract = "IUsers"));
    CHECK_TEXT(ow_test_call_header(call, "SOAPAction"), "\"urn:IUsers/Get\"");
}

APP_TEST(soap_12_has_the_action_in_its_type_and_may_be_addressed, declare_users) {
    mock_accepted_response();
    const ow_test_call *call = await_sent_call(
        ow_soap(service, "Get", NULL, .path = "/x", .ns = "urn:u", .version = OW_SOAP_12,
                .addressing = true,
                .soap_headers = ow_json_set(ow_json_object(), "Key", ow_json_string("<"))));
    CHECK(!ow_test_call_header(call, "SOAPAction"));
    CHECK_TEXT(ow_test_call_header(call, "Content-Type"),
               "application/soap+xml; charset=utf-8; action=\"urn:u/Get\"");
    CHECK_CONTAINS(call->body.data, "\"1\">urn:u/Get</a:Action><a:MessageID>urn:uuid:");
    CHECK_CONTAINS(call->body.data, "\"1\">https://users.invalid/Users.svc/x</a:To>"
                                    "<Key xmlns=\"urn:u\">&lt;</Key></s:Header>");
}

APP_TEST(a_request_that_cannot_be_written_is_not_sent, declare_users) {
    mock_accepted_response();
    ow_json *bell = ow_json_set(ow_json_object(), "name", ow_json_string("\a"));
    ow_future *calls[] = {ow_soap(service, "Get", bell, .path = "/x"),
                          ow_soap(service, "G t", NULL, .path = "/x"),
                          ow_soap(service, "Get", NULL, .path = "/x", .action = "a\"b"),
                          ow_soap(service, "Get", NULL, .path = "/x", .action = "a\r\nb")};
    for (size_t i = 0; i < sizeof calls / sizeof(ow_future *); i++)
        CHECK_STATUS(ow_await(calls[i]), OW_BAD_INPUT);
    CHECK_INT(ow_test_call_count(script), 0);
}

APP_TEST(the_result_is_the_response_element, declare_users) {
    ow_future *wcf = call_with_mock_response(
        200, "application/soap+xml; charset=utf-8",
        "<s:Envelope xmlns:s='" NS_12 "'><s:Header><Id xmlns='u'>9</Id></s:Header><s:Body>"
        "<GetResponse xmlns='http://tempuri.org/'><GetResult xmlns:b='urn:data' "
        "xmlns:i='http://www.w3.org/2001/XMLSchema-instance'><b:Boss i:nil='true'/>"
        "<b:Pay>1.10</b:Pay></GetResult></GetResponse></s:Body></s:Envelope>");
    CHECK_JSON(ow_result_json(wcf), "{\"GetResult\":{\"Boss\":null,\"Pay\":\"1.10\"}}");
    CHECK_JSON(ow_result_soap_headers(wcf), "{\"Id\":\"9\"}");
    CHECK(!ow_result_soap_fault(wcf));
    ow_future *latin =
        call_with_mock_response(200, "text/xml; Charset=\"iso-8859-1\"",
                                ENVELOPE(NS_11, "<Fault xmlns='u'><R>\xE9</R></Fault>"));
    CHECK_JSON(ow_result_json(latin), "{\"R\":\"é\"}");
}

static void check_fault(ow_future *call, const char *expected) {
    CHECK_STATUS(ow_result_status(call), OW_SOAP_FAULT);
    CHECK(!ow_result_outcome_unknown(call));
    const ow_soap_fault *fault = ow_result_soap_fault(call);
    CHECK_TEXT(ow_format("%s|%s|%s|%s", fault->code, fault->subcode, fault->text,
                         ow_json_write(fault->detail).data),
               expected);
    CHECK_CONTAINS(ow_result_error(call), fault->text);
}

APP_TEST(a_fault_is_a_failure_whatever_its_version_and_status, declare_users) {
    for (int status = 200; status <= 500; status += 300) {
        check_fault(call_with_mock_response(
                        status, "text/xml",
                        ENVELOPE(NS_11, "<s:Fault><faultcode>s:Client.Auth</faultcode>"
                                        "<faultstring xml:lang='en-US'>No.</faultstring>"
                                        "<detail /></s:Fault>")),
                    "Client|Auth|No.|\"\"");
        check_fault(call_with_mock_response(
                        status, "application/soap+xml",
                        ENVELOPE(NS_12, "<s:Fault><s:Code><s:Value>s:Sender</s:Value>"
                                        "<s:Subcode><s:Value xmlns:a='u'>a:Gone</s:Value>"
                                        "</s:Subcode></s:Code><s:Reason><s:Text>No.</s:Text>"
                                        "</s:Reason><s:Detail><Id xmlns='u'>7</Id></s:Detail>"
                                        "</s:Fault>")),
                    "Sender|Gone|No.|{\"Id\":\"7\"}");
    }
    check_fault(call_with_mock_response(500, NULL, ENVELOPE(NS_12, "<s:Fault/>")), "|||null");
}

APP_TEST(a_response_that_is_not_soap_reports_the_cause, declare_users) {
    static const struct {
        int code;
        ow_status status;
        const char *text, *error;
    } cases[] = {
        {200, OW_BAD_REPLY, "", "the body is empty"},
        {200, OW_BAD_REPLY, "{}", "bad XML at line 1"},
        {200, OW_BAD_REPLY, ENVELOPE("urn:other", "<R/>"), "not a SOAP 1.1 or 1.2 Envelope"},
        {200, OW_BAD_REPLY, "<Envelope xmlns='" NS_11 "'/>", "no Body"},
        {200, OW_BAD_REPLY, "<!DOCTYPE a>" ENVELOPE(NS_11, "<R/>"), "DTD"},
        {404, OW_ERROR_REPLY, "<html/>", "with status 404, is not SOAP"},
        {500, OW_ERROR_REPLY, ENVELOPE(NS_11, "<R/>"), "status is 500"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        ow_future *call = call_with_mock_response(cases[i].code, "text/xml", cases[i].text);
        CHECK_STATUS(ow_result_status(call), cases[i].status);
        CHECK_CONTAINS(ow_result_error(call), cases[i].error);
        CHECK(!ow_result_json(call) && !ow_result_soap_fault(call));
        CHECK_INT(ow_result_outcome_unknown(call), cases[i].status == OW_BAD_REPLY);
    }
}

APP_TEST(a_wcf_11_subcode_is_the_faultcode_itself, declare_users) {
    check_fault(
        call_with_mock_response(500, "text/xml",
                                ENVELOPE(NS_11, "<s:Fault><faultcode xmlns:a='urn:u'>a:NoSuchTeam"
                                                "</faultcode></s:Fault>")),
        "NoSuchTeam|NoSuchTeam||null");
    check_fault(
        call_with_mock_response(
            500, "text/xml", ENVELOPE(NS_11, "<s:Fault><faultcode>s:Client</faultcode></s:Fault>")),
        "Client|||null");
}

/* Makes a call whose response has `body`, in an envelope that declares the reference prefixes. */
static ow_future *call_with_response_body(const char *body) {
    return call_with_mock_response(
        200, "text/xml",
        ow_format("<s:Envelope xmlns:s='" NS_11 "' "
                  "xmlns:i='http://www.w3.org/2001/XMLSchema-instance' "
                  "xmlns:e='http://schemas.xmlsoap.org/soap/encoding/' "
                  "xmlns:enc='http://www.w3.org/2003/05/soap-encoding' "
                  "xmlns:z='http://schemas.microsoft.com/2003/10/Serialization/'>"
                  "<s:Body>%s</s:Body></s:Envelope>",
                  body));
}

APP_TEST(references_are_resolved, declare_users) {
    static const char *const cases[][2] = {
        {"<R href='#id0'/><multiRef id='id0'>42</multiRef>", "\"42\""},
        {"<m id='a' e:root='0' s:encodingStyle='u' i:type='int'>1</m><R><v href='#a'/></R>",
         "{\"v\":\"1\"}"},
        {"<R><v href='#a'/><v href='#a'> </v></R><m id='a'><w href='#b'/></m><m id='b' i:nil='1'/>",
         "{\"v\":[{\"w\":null},{\"w\":null}]}"},
        {"<R><a enc:ref='x'/><b enc:id='x'>1</b><c enc:ref='#x'/></R>",
         "{\"a\":\"1\",\"b\":\"1\",\"c\":\"1\"}"},
        {"<R><a z:Id='1'><n z:Id='2'>Ann</n></a><b z:Ref='1' i:nil='true'/></R>",
         "{\"a\":{\"n\":\"Ann\"},\"b\":{\"n\":\"Ann\"}}"},
        {"<R><a z:Id='1'>x</a><b z:Ref='1'/><c z:Id='1'>y</c><d z:Ref='1'/></R>",
         "{\"a\":\"x\",\"b\":\"x\",\"c\":\"y\",\"d\":\"y\"}"},
        {"<R><a href='#top'>up</a><b href='cid:1'/><c rel='r' href='#c'/></R>",
         "{\"a\":{\"@href\":\"#top\",\"#text\":\"up\"},\"b\":{\"@href\":\"cid:1\",\"#text\":\"\"},"
         "\"c\":{\"@rel\":\"r\",\"@href\":\"#c\",\"#text\":\"\"}}"},
        {"<R><a id='1'>x</a><b id='1' z:Ref='2'/><c z:Id='2'>y</c></R>",
         "{\"a\":{\"@id\":\"1\",\"#text\":\"x\"},\"b\":\"y\",\"c\":\"y\"}"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        CHECK_JSON(ow_result_json(await_success(call_with_response_body(cases[i][0]))),
                   cases[i][1]);
}

APP_TEST(every_child_of_the_body_is_kept, declare_users) {
    ow_future *call = call_with_response_body(
        "<A z:Id='1'>1</A><A href='#a'/><B z:Ref='1'/><m id='a'>2</m><m id='unused'>3</m>");
    CHECK_JSON(ow_result_json(call), "\"1\"");
    CHECK_JSON(ow_result_soap_body(call),
               "{\"A\":[\"1\",\"2\"],\"B\":\"1\",\"m\":{\"@id\":\"unused\",\"#text\":\"3\"}}");
    CHECK(!ow_result_json(await_success(call_with_response_body(" "))));
    check_fault(call_with_response_body("<s:Fault><detail><E href='#a'/></detail></s:Fault>"
                                        "<m id='a'>7</m>"),
                "|||{\"E\":\"7\"}");
}

/* A chain of `level_count` elements, each with one reference to the next, or two if `doubles`. */
static const char *create_reference_chain(int level_count, bool doubles) {
    const char *body = "<R href='#0'/>";
    for (int i = 0; i < level_count; i++) {
        const char *reference = ow_format("<v href='#%d'/>", i + 1);
        body = ow_format("%s<m id='%d'>%s%s</m>", body, i, reference, doubles ? reference : "");
    }
    return ow_format("%s<m id='%d'>%0100d</m>", body, level_count, 7);
}

APP_TEST(an_invalid_reference_fails_the_call, declare_users) {
    const char *const cases[][2] = {
        {"<R href='#a'/>", "the id \"a\", which no element has"},
        {"<R z:Ref='a'/><m id='a'/>", "the id \"a\", which no element has"},
        {"<R href='#a'/><m id='a'/><m id='a'/>", "more than one element"},
        {"<R z:Id='1'><Boss z:Ref='1' i:nil='true'/></R>", "cycle: <Boss>"},
        {"<R/><m id='a'><v href='#b'/></m><m id='b'><v href='#a'/></m>", "cycle: <v>"},
        {"<R enc:id='a' enc:ref='a'/>",
         "refers to the id \"a\", whose element is also a reference"},
        {create_reference_chain(200, false), "over 128 levels"},
        {create_reference_chain(60, true), "expand to over 33554432 bytes"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        ow_future *call = call_with_response_body(cases[i][0]);
        CHECK_STATUS(ow_result_status(call), OW_BAD_REPLY);
        CHECK_CONTAINS(ow_result_error(call), cases[i][1]);
        CHECK(!ow_result_json(call) && !ow_result_soap_body(call));
        CHECK(ow_result_outcome_unknown(call));
    }
}

APP_TEST(a_reference_to_the_body_fails_the_call, declare_users) {
    ow_future *call = call_with_mock_response(
        200, "text/xml",
        "<s:Envelope xmlns:s='" NS_11 "'><s:Header><h href='#b'/></s:Header>"
        "<s:Body id='b'><m id='m'>1</m><r href='#m'/></s:Body></s:Envelope>");
    CHECK_STATUS(ow_result_status(call), OW_BAD_REPLY);
    CHECK_CONTAINS(ow_result_error(call), "whose element is the SOAP Body");
}

static void declare_users_with_max_reply(ow_app *app) {
    declare_users(app);
    ow_app_default(app, "upstream.users.max_reply", "4096");
}

APP_TEST(max_reply_limits_the_expansion, declare_users_with_max_reply) {
    ow_future *call = call_with_response_body(create_reference_chain(10, true));
    CHECK_CONTAINS(ow_result_error(call), "expand to over 4096 bytes");
}

APP_TEST(a_small_response_may_expand_to_a_large_value, declare_users) {
    ow_json *value =
        ow_result_json(await_success(call_with_response_body(create_reference_chain(10, true))));
    for (int i = 0; i < 10; i++)
        value = ow_json_at(ow_xml_list(value, "v"), 1);
    CHECK_TEXT(ow_xml_text(value), ow_format("%0100d", 7));
}

APP_TEST(any_document_has_its_qualified_references_resolved, declare_users) {
    static const char root[] = "<R xmlns:z='http://schemas.microsoft.com/2003/10/Serialization/'>";
    ow_json *value = nullptr;
    const char *text = ow_format("%s<a z:Id='1'>x</a><b z:Ref='1'/><c href='#1'/></R>", root);
    CHECK_OK(ow_xml_parse(ow_str_of(text), "R", &value));
    CHECK_JSON(value, "{\"a\":\"x\",\"b\":\"x\",\"c\":{\"@href\":\"#1\",\"#text\":\"\"}}");

    text = ow_format("%s<a z:Id='0'/>", root);
    for (int i = 0; i < 15; i++)
        text = ow_format("%s<a z:Id='%d'><b z:Ref='%d'/><b z:Ref='%d'/></a>", text, i + 1, i, i);
    CHECK_STATUS(ow_xml_parse(ow_str_of(ow_format("%s</R>", text)), "R", &value), OW_BAD_INPUT);
    CHECK_CONTAINS(ow_error(), "references expand to over");
}

enum { NETWORK_THREAD_COUNT = 8 };

static sem_t parse_permits;
static atomic_int started_parse_count, finished_parse_count;

enum XML_Status __real_XML_Parse(XML_Parser parser, const char *text, int len, int last);

/* Parsing a large document blocks its thread until the test posts `parse_permits`. */
enum XML_Status __wrap_XML_Parse(XML_Parser parser, const char *text, int len, int last) {
    if (len < 32 * 1024)
        return __real_XML_Parse(parser, text, len, last);
    started_parse_count++;
    sem_wait(&parse_permits);
    enum XML_Status status = __real_XML_Parse(parser, text, len, last);
    finished_parse_count++;
    return status;
}

/* One call more than there are threads, so the last is still in the queue. */
static ow_status cancel_while_parsing(void *) {
    ow_future *calls[NETWORK_THREAD_COUNT + 1];
    for (size_t i = 0; i <= NETWORK_THREAD_COUNT; i++)
        calls[i] = ow_soap(service, "Get", NULL, .path = "/large");
    while (started_parse_count < NETWORK_THREAD_COUNT)
        CHECK_OK(ow_sleep(1));
    for (size_t i = 1; i <= NETWORK_THREAD_COUNT; i++) { /* the scope's end cancels the first */
        ow_cancel(calls[i]);
        CHECK_STATUS(ow_result_status(calls[i]), OW_CANCELLED);
        CHECK(ow_result_outcome_unknown(calls[i]));
        CHECK(!ow_result_json(calls[i]) && !ow_result_soap_fault(calls[i]));
    }
    return OW_FAILED;
}

APP_TEST(a_call_is_cancelled_at_once_while_a_thread_parses_its_response, declare_users) {
    sem_init(&parse_permits, 0, 0);
    ow_test_reply(service, "POST /large", .content_type = "text/xml; charset=utf-8",
                  .text = ow_format(ENVELOPE(NS_11, "<R><Text>%0200000d</Text></R>"), 7));
    CHECK_STATUS(ow_within(OW_NO_TIMEOUT, cancel_while_parsing, NULL), OW_FAILED);
    CHECK_INT(finished_parse_count, 0);

    for (size_t i = 0; i <= NETWORK_THREAD_COUNT; i++)
        sem_post(&parse_permits);
    ow_future *next = await_success(ow_soap(service, "Get", NULL, .path = "/large"));
    CHECK_JSON(ow_result_json(next), ow_format("{\"Text\":\"%0200000d\"}", 7));
    CHECK_INT(started_parse_count, NETWORK_THREAD_COUNT + 1);
}

APP_TEST(only_a_call_that_reads_is_retried, declare_users) {
    script = ow_test_reply(service, "POST /", .failure = OW_DISCONNECTED);
    ow_test_reply(service, "POST /", .status = 503);
    ow_test_reply(service, "POST /", .soap = "<GetResponse><Age>7</Age></GetResponse>");
    ow_future *read = await_success(ow_soap(service, "Get", NULL, .read_only = true));
    CHECK_JSON(ow_result_json(read), "{\"Age\":\"7\"}");
    CHECK_INT(ow_test_call_count(script), 3);

    script = ow_test_reply(service, "POST /x", .failure = OW_DISCONNECTED);
    for (int i = 0; i < 20; i++) /* refills the retry budget */
        await_success(ow_soap(service, "Get", NULL));
    CHECK_INT(ow_await(ow_soap(service, "Add", NULL, .path = "/x")), OW_DISCONNECTED);
    CHECK_INT(ow_test_call_count(script), 1);
}

APP_TEST(a_fault_can_be_mocked, declare_users) {
    ow_test_reply(service, "POST /", .status = 500,
                  .soap = "<s:Fault><faultcode>s:Client.NoUser</faultcode></s:Fault>");
    ow_future *call = ow_soap(service, "Get", NULL);
    CHECK_INT(ow_await(call), OW_SOAP_FAULT);
    CHECK_TEXT(ow_result_soap_fault(call)->subcode, "NoUser");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(soap_11_has_a_quoted_action_and_qualified_arguments),
        cmocka_unit_test(soap_12_has_the_action_in_its_type_and_may_be_addressed),
        cmocka_unit_test(a_request_that_cannot_be_written_is_not_sent),
        cmocka_unit_test(the_result_is_the_response_element),
        cmocka_unit_test(a_fault_is_a_failure_whatever_its_version_and_status),
        cmocka_unit_test(a_response_that_is_not_soap_reports_the_cause),
        cmocka_unit_test(a_wcf_11_subcode_is_the_faultcode_itself),
        cmocka_unit_test(references_are_resolved),
        cmocka_unit_test(every_child_of_the_body_is_kept),
        cmocka_unit_test(an_invalid_reference_fails_the_call),
        cmocka_unit_test(a_reference_to_the_body_fails_the_call),
        cmocka_unit_test(max_reply_limits_the_expansion),
        cmocka_unit_test(a_small_response_may_expand_to_a_large_value),
        cmocka_unit_test(any_document_has_its_qualified_references_resolved),
        cmocka_unit_test(a_call_is_cancelled_at_once_while_a_thread_parses_its_response),
        cmocka_unit_test(only_a_call_that_reads_is_retried),
        cmocka_unit_test(a_fault_can_be_mocked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
