/* Writing a request's head and parsing a response, with no socket. */
#include "client/h1/h1.h"
#include "client/request_headers.h"

static inline void write_header(void *out, ow_str name, ow_str value) {
    ow_h1_write_header(out, name, value);
}

void ow_h1_write_request_head(const ow_attempt *attempt, ow_buf *out) {
    const ow_client_request *request = attempt->request;
    ow_buf_add(out, ow_str_of(request->method));
    ow_buf_add_char(out, ' ');
    ow_buf_add(out, request->target);
    ow_buf_add(out, OW_STR(" HTTP/1.1\r\n"));
    if (!ow_client_request_has_header(request, OW_STR("Host")))
        ow_h1_write_header(out, OW_STR("Host"), attempt->origin->authority);
    ow_client_request_write_headers(request, write_header, out);
    if (ow_client_request_has_length(request))
        ow_h1_write_length(out, request->body.len);
    ow_buf_add(out, OW_STR("\r\n"));
}

OW_COLD static ow_h1_progress fail_framing(ow_attempt *attempt) {
    const ow_h1_reader *reader = &attempt->response->reader;
    ow_status status = reader->error_status == 414 || reader->error_status == 431
                           ? OW_REPLY_TOO_LARGE
                           : OW_BAD_REPLY;
    ow_attempt_fail(attempt, reader->error_status == 503 ? OW_NO_MEMORY : status, reader->reason);
    return OW_H1_RESPONSE_FAILED;
}

static ow_h1_progress read_head(ow_attempt *attempt, ow_str *input, bool stops_at_408) {
    ow_client_response *response = attempt->response;
    ow_h1_reader *reader = &response->reader;
    ow_str head;
    ow_h1_result result =
        ow_h1_read_head(reader, HTTP_RESPONSE, OW_MAX_RESPONSE_HEAD, input, &head);
    if (result != OW_H1_DONE)
        return result == OW_H1_NEED_MORE ? OW_H1_RESPONSE_PARTIAL : fail_framing(attempt);
    if (reader->status == 101) {
        ow_attempt_fail(attempt, OW_BAD_REPLY, "unexpected 101 Switching Protocols");
        return OW_H1_RESPONSE_FAILED;
    }
    if (reader->status / 100 == 1) { /* interim: the final response follows */
        ow_h1_reset(reader);
        return OW_H1_RESPONSE_PARTIAL;
    }
    if (reader->status == 408 && stops_at_408)
        return OW_H1_RESPONSE_408;
    if (ow_h1_parse_head(reader, head, !strcmp(attempt->request->method, "HEAD"),
                         ow_client_request_get_arena(attempt->request), &response->message,
                         &response->framing) == OW_H1_ERROR)
        return fail_framing(attempt);
    return ow_attempt_receive_head(attempt) ? OW_H1_RESPONSE_PARTIAL : OW_H1_RESPONSE_FAILED;
}

static ow_h1_progress read_body(ow_attempt *attempt, ow_str *input) {
    ow_str chunk;
    ow_h1_result result = ow_h1_read_body(&attempt->response->reader, input, &chunk);
    if (result == OW_H1_ERROR)
        return fail_framing(attempt);
    if (!ow_attempt_receive_body(attempt, chunk))
        return OW_H1_RESPONSE_FAILED;
    return result == OW_H1_DONE ? OW_H1_RESPONSE_COMPLETE : OW_H1_RESPONSE_PARTIAL;
}

ow_h1_progress ow_h1_read_response(ow_attempt *attempt, ow_str *input, bool stops_at_408) {
    if (!ow_attempt_begin_response(attempt))
        return OW_H1_RESPONSE_FAILED;
    ow_h1_progress progress = OW_H1_RESPONSE_PARTIAL;
    while (!attempt->response->has_head)
        if (!input->len ||
            (progress = read_head(attempt, input, stops_at_408)) != OW_H1_RESPONSE_PARTIAL)
            return progress;
    do
        progress = read_body(attempt, input);
    while (progress == OW_H1_RESPONSE_PARTIAL && input->len);
    return progress;
}
