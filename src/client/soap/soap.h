/* One SOAP call: request.c makes its request, and response.c decodes its response. */
#pragma once

#include "client/call.h"
#include "format/xml/xml.h"

#include <outwait/soap.h>

/* The parts of a response other than its result. */
typedef struct ow_soap_envelope {
    ow_json *headers, *body;
    ow_soap_fault fault;
} ow_soap_envelope;

typedef struct ow_soap_call {
    ow_http_call call;
    const char *operation;            /* only if its request is traced */
    const ow_soap_envelope *envelope; /* NULL until the response is parsed */
} ow_soap_call;

/* Settles the call synchronously, or after a pool thread has parsed a large response. */
extern const ow_call_decoder ow_soap_decoder;
