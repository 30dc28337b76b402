/* What the generator's parts share. Times are nanoseconds from the start of the run. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define MS INT64_C(1000000)
#define SECOND (1000 * MS)

/* The last column is the name in the reports. */
#define OUTCOMES(X)                                                                                \
    X(USEFUL, "useful")     /* a complete 200, in time */                                          \
    X(SHED, "503")          /* a complete 503, in time */                                          \
    X(FAILED, "failed")     /* another status, a truncated response or a lost connection */        \
    X(REFUSED, "refused")   /* nothing was listening */                                            \
    X(TIMED_OUT, "timeout") /* no complete response in time */                                     \
    X(UNSENT, "unsent")     /* the generator had no connection to spare */

#define OUTCOME_CONSTANT(constant, name) constant,
typedef enum outcome { OUTCOMES(OUTCOME_CONSTANT) PENDING } outcome;

typedef struct request {
    int64_t due, sent, ended;
    struct connection *connection; /* while it is in flight */
    outcome outcome;
} request;

typedef struct phase {
    double rate;
    int64_t start, end;
    request *requests;
    size_t count;
} phase;

typedef struct plan {
    uint16_t port;
    const char *path;
    bool reconnects, has_even_intervals, prints_requests;
    int64_t timeout;
    size_t max_connections;
    phase *phases;
    size_t phase_count;
    request *requests; /* of all phases, in the order that they are due */
    size_t count;
} plan;

/* Ends the program with "cannot `what`" unless `condition` holds. */
void require(bool condition, const char *what);
void *allocate(size_t count, size_t size);

/* Gives every request its outcome; after SIGINT, only those that have left. Returns the run's start
 * on CLOCK_MONOTONIC. */
int64_t run_plan(const plan *load);

void print_summary(const plan *load);
void print_requests(const plan *load, int64_t start);
