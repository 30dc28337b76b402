/* SOAP 1.1 and 1.2 calls (document/literal wrapped) to named upstreams. xml.h describes the mapping
 * between XML and JSON values. */
#ifndef OUTWAIT_SOAP_H
#define OUTWAIT_SOAP_H

#include <outwait/client.h>
#include <outwait/xml.h>

/* The namespace of the items of WCF's arrays of simple types, for ow_xml_object. */
#define OW_SOAP_ARRAYS "http://schemas.microsoft.com/2003/10/Serialization/Arrays"

typedef enum ow_soap_version { OW_SOAP_11, OW_SOAP_12 } ow_soap_version;

typedef struct ow_soap_options {
    const char *ns;       /* the service's namespace; http://tempuri.org/ by default */
    const char *contract; /* the WCF service contract, such as "IUsers" */
    const char *action;   /* by default the namespace, the contract if any, and the operation */
    const char *path;     /* relative to the upstream's URL; already percent-encoded */
    ow_soap_version version;
    bool addressing;             /* send WS-Addressing 1.0 headers, as wsHttpBinding needs */
    bool read_only;              /* no side effects, so retried and cancelled like a GET */
    const ow_json *soap_headers; /* an object with one member per SOAP header */
    const char *const *headers;  /* HTTP headers, from ow_headers */
} ow_soap_options;

/* Starts a call of `operation`. `arguments` is an object, in the order of the service's schema, or
 * NULL. All arguments are copied. Returns an HTTP call's future, whose ow_result_json is the
 * response element, or NULL if there is none. A Fault fails it with OW_SOAP_FAULT. A response that
 * is not SOAP fails it with OW_ERROR_REPLY if the HTTP status is an error, and otherwise with
 * OW_BAD_REPLY.
 *     ow_soap(users, "GetUser", ow_json_set(ow_json_object(), "id", id), .contract = "IUsers") */
#define ow_soap(upstream, operation, arguments, ...)                                               \
    ow_soap_with(upstream, operation, arguments, &(ow_soap_options){__VA_ARGS__})
OW_API ow_future *ow_soap_with(ow_upstream *upstream, const char *operation,
                               const ow_json *arguments, const ow_soap_options *options);

/* Codes are local names, with no prefix. A string that is absent from the Fault is "". In SOAP 1.1
 * the subcode is the text after the faultcode's first dot. With no dot it is the faultcode itself,
 * as WCF sends it, unless that is one of the four standard codes. */
typedef struct ow_soap_fault {
    const char *code;    /* such as Client or Server in 1.1, and Sender or Receiver in 1.2 */
    const char *subcode; /* the innermost in 1.2; in 1.1, see above */
    const char *text;
    ow_json *detail;
} ow_soap_fault;

/* Return the response's Fault, Header element and Body element, or NULL. ow_result_json returns
 * only the Body's first child. The results live as long as the future. */
OW_API const ow_soap_fault *ow_result_soap_fault(const ow_future *call);
OW_API ow_json *ow_result_soap_headers(const ow_future *call);
OW_API ow_json *ow_result_soap_body(const ow_future *call);

#endif
