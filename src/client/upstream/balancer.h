/* Load balancing: which endpoint an attempt goes to, and what its outcome says of that endpoint.
 *
 * These are for attempts whose request has an upstream. One that succeeds at a healthy endpoint
 * takes no lock, and seldom writes to memory that another loop reads. */
#pragma once

#include "client/upstream/upstream.h"

static inline ow_endpoint *ow_attempt_get_endpoint(const ow_attempt *attempt) {
    return &attempt->request->upstream->endpoints[attempt->endpoint_index];
}

/* Sets the attempt's endpoint and origin. `tried_endpoints` has a bit for each to avoid.
 * False if every circuit breaker rejects it. */
bool ow_balancer_select_endpoint(ow_attempt *attempt, uint64_t tried_endpoints);

/* Each records how an attempt ended. */
void ow_balancer_record_response(const ow_attempt *attempt);
OW_COLD void ow_balancer_record_failure(const ow_attempt *attempt, ow_status status);
/* A timeout after `hang_ms` at the endpoint, with no response, is the endpoint's failure. */
void ow_balancer_record_cancellation(const ow_attempt *attempt, ow_status reason, int64_t hang_ms);

/* An earlier timeout of a call shows a short deadline, not a hung upstream. */
constexpr uint32_t OW_DEFAULT_HANG_MS = 4000;

/* Whether no connection could be made, so that nothing was sent. */
static inline bool ow_is_connect_failure(ow_status status) {
    return status == OW_DNS_FAILED || status == OW_CONNECT_FAILED || status == OW_TLS_FAILED;
}

/* Whether a failure is the endpoint's, and not that of our own limit or of one response. */
static inline bool ow_is_endpoint_failure(const ow_attempt *attempt, ow_status status) {
    return ow_is_connect_failure(status) ||
           (status == OW_DISCONNECTED && !attempt->has_response_begun);
}

static inline bool ow_is_transient_status(int status) {
    return status == 502 || status == 503 || status == 504;
}

/* Whether `status` shows a fault of the server, and not a result that the caller handles. */
bool ow_is_server_failure(const ow_client_request *request, int status);

/* A 504 this near to the deadline that was sent reports that deadline, and not a fault. */
constexpr int OW_DEADLINE_ECHO_MS = 20;
bool ow_is_deadline_echo(const ow_attempt *attempt);
