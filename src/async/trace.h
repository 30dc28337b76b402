/* A request's distributed tracing context, which all its scopes and background jobs share. */
#pragma once

#include "async/future.h"

enum { OW_TRACE_SAMPLED = 1, OW_TRACE_RANDOM = 2 };

/* The context that is propagated between services. */
typedef struct ow_trace_context {
    uint64_t id[2];     /* the high half first */
    uint64_t parent_id; /* the caller's span; or 0 */
    uint8_t flags;
    ow_str state;
} ow_trace_context;

typedef struct ow_trace {
    ow_trace_context context;
    uint64_t span_id; /* the request's own */
    uint64_t secret;  /* keeps addresses out of the ids that are made from them */
    ow_time started_at, epoch_offset;
    struct ow_request_observer *recorder; /* NULL unless it is sampled */
} ow_trace;

/* SplitMix64's finalizer: one-to-one, and every bit of the result depends on all of `x`. */
static inline uint64_t ow_mix64(uint64_t x) {
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return x ^ x >> 31;
}

/* The id of an operation's span, until it has settled. It is computed and not stored, so that a
 * future is no larger for it. Never 0. */
static inline uint64_t ow_trace_get_span_id(const ow_future *future) {
    const ow_trace *trace = future->scope->trace;
    uint64_t address_hash = ow_mix64((uintptr_t)future ^ trace->secret);
    return ow_mix64(address_hash + trace->span_id + future->started_at) | 1;
}

/* A span's name and attributes, in OpenTelemetry's terms and with no secret in them. */
typedef struct ow_span_attributes {
    ow_str operation, target; /* the name is both, with a space between */
    ow_log_field attributes[10];
    size_t count;
} ow_span_attributes;

#define ow_span_attributes_add(span, name, value)                                                  \
    ((span)->attributes[(span)->count++] = ow_field(name, value))
