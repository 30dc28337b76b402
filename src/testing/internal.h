/* The test kit is a mock transport that replaces the network. testing.c runs a test, request.c
 * carries calls to the application, and mock_upstream.c responds to those that the application
 * makes.
 *
 * Messages cross as HTTP/1 bytes, so that each side sees just what it would from a socket. */
#pragma once

#include "app/app.h"
#include "client/call.h"

#include <outwait/testing.h>

/* Reads the attempt's request into `arena`, as a server would. Returns 0, or the status with which
 * to reject it and a static `*reason`. */
int ow_test_read_request(const ow_attempt *attempt, size_t max_head, ow_arena *arena,
                         ow_message *request, const char **reason);

/* Delivers a complete or partial response to the attempt, and frees `head`. */
void ow_test_deliver_response(ow_attempt *attempt, ow_buf *head, ow_str body);

/* What `attempt->state` points to, embedded in each kind of test attempt. */
typedef struct ow_test_attempt {
    void (*cancel)(struct ow_test_attempt *self); /* or NULL */
    ow_time started_at;
    bool is_sent;
} ow_test_attempt;

/* Each starts an attempt, and sets its `state` unless it fails. */
void ow_test_serve_app(ow_attempt *attempt, const ow_server *server, uint64_t request_id);
void ow_test_serve_mock(ow_attempt *attempt);

/* Whether `future` came from ow_test_request. Reports a misuse if not. */
bool ow_test_is_request(const ow_future *future);

void ow_test_clear_scripts(void);

/* Whether this thread is the loop of a test. */
bool ow_test_is_running(void);
