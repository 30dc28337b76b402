/* The result code of an operation. When a handler returns a failure, the response has the
 * corresponding HTTP status. */
#ifndef OUTWAIT_STATUS_H
#define OUTWAIT_STATUS_H

#include <outwait/types.h>

/* X(name, HTTP status, message) */
#define OW_STATUS_TABLE(X)                                                                         \
    X(OW_OK, 200, "success")                                                                       \
    X(OW_FAILED, 500, "the operation failed")                                                      \
    X(OW_MISUSE, 500, "the API was used wrongly")                                                  \
    X(OW_BAD_INPUT, 400, "the input is not valid")                                                 \
    X(OW_NOT_FOUND, 404, "there is no such thing")                                                 \
    X(OW_CONFLICT, 409, "it conflicts with what is already there")                                 \
    X(OW_TIMEOUT, 504, "the deadline passed")                                                      \
    X(OW_CANCELLED, 503, "the operation was cancelled")                                            \
    X(OW_BUSY, 503, "a limit refused the work")                                                    \
    X(OW_NO_MEMORY, 503, "out of memory")                                                          \
    X(OW_TOO_LATE, 500, "nobody waits for it any more")                                            \
    X(OW_CLOSED, 500, "the other end has closed")                                                  \
    X(OW_DNS_FAILED, 502, "the host name did not resolve")                                         \
    X(OW_CONNECT_FAILED, 502, "no connection could be made")                                       \
    X(OW_TLS_FAILED, 502, "the TLS handshake failed")                                              \
    X(OW_DISCONNECTED, 502, "the connection ended before the reply did")                           \
    X(OW_BAD_REPLY, 502, "the reply is not valid")                                                 \
    X(OW_REPLY_TOO_LARGE, 502, "the reply is over the size limit")                                 \
    X(OW_SOAP_FAULT, 502, "the reply is a SOAP Fault")                                             \
    X(OW_ERROR_REPLY, 502, "the reply has an error status")

typedef enum ow_status {
#define OW_STATUS_NAME_(name, http, message) name,
    OW_STATUS_TABLE(OW_STATUS_NAME_)
#undef OW_STATUS_NAME_
} ow_status;

/* Evaluates `expression`, and returns its status from the calling function unless it is OW_OK. */
#define OW_TRY(expression)                                                                         \
    do {                                                                                           \
        ow_status ow_tried_ = (expression);                                                        \
        if (ow_tried_ != OW_OK)                                                                    \
            return ow_tried_;                                                                      \
    } while (0)

/* Return a status's name, HTTP status and message from the table. The strings are static. Callable
 * from any thread. */
OW_API const char *ow_status_name(ow_status status);
OW_API int ow_status_http(ow_status status);
OW_API const char *ow_status_message(ow_status status);

#endif
