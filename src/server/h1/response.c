/* The status line and headers of a response. */
#include "server/h1/response.h"

#include "http/date.h"
#include "http/h1.h"
#include "server/error_response.h"

#include <sys/socket.h>
#include <unistd.h>

enum { MAX_DISCARD_SIZE = 64 * 1024 };

void ow_h1_write_response(ow_buf *out, const ow_response *response,
                          ow_connection_header connection_header, bool chunked) {
    ow_buf_add(out, OW_STR("HTTP/1.1 "));
    ow_buf_add_uint(out, (uint64_t)response->status);
    ow_buf_add_char(out, ' ');
    ow_buf_add(out, ow_status_get_reason_phrase(response->status));
    ow_buf_add(out, OW_STR("\r\n"));
    ow_h1_write_header(out, OW_STR("Date"), ow_date_now());
    if (response->content_type.len)
        ow_h1_write_header(out, OW_STR("Content-Type"), response->content_type);
    uint64_t length = ow_response_get_length(response);
    if (ow_status_has_body(response->status) && length != OW_UNKNOWN_LENGTH)
        ow_h1_write_length(out, length);
    else if (chunked)
        ow_h1_write_header(out, OW_STR("Transfer-Encoding"), OW_STR("chunked"));
    for (const ow_response_header *header = response->headers; header; header = header->next)
        ow_h1_write_header(out, header->entry.name, header->entry.value);
    if (connection_header != OW_CONNECTION_DEFAULT)
        ow_h1_write_header(out, OW_STR("Connection"),
                           connection_header == OW_CONNECTION_CLOSE ? OW_STR("close")
                                                                    : OW_STR("keep-alive"));
    ow_buf_add(out, OW_STR("\r\n"));
}

void ow_h1_write_error_response(ow_buf *out, int status, const char *reason, bool with_body) {
    const ow_response *response = ow_error_response_init(&(ow_error_response){0}, status, reason);
    ow_h1_write_response(out, response, OW_CONNECTION_CLOSE, false);
    if (with_body)
        ow_buf_add(out, response->body);
}

void ow_h1_reject_socket(int fd) {
    (void)send(fd, OW_H1_503_RESPONSE, sizeof OW_H1_503_RESPONSE - 1, MSG_NOSIGNAL);
    (void)shutdown(fd, SHUT_WR);
    (void)recv(fd, NULL, MAX_DISCARD_SIZE, MSG_TRUNC); /* unread input would cause a reset */
    close(fd);
}
