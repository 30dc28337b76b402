/* An open-loop load generator: requests leave on a schedule, whatever the responses do.
 *
 *   openloop [-f] [-e] [-r] [-t MS] [-c N] PORT PATH RATE:SECONDS...
 *   openloop -f 8080 '/burn?n=300000' 250:1 2500:3 250:2
 *
 * It sends GET PATH to 127.0.0.1:PORT. Each RATE:SECONDS is a phase, in requests a second. A run
 * has at most 600 seconds and 5,000,000 requests. SIGINT ends the schedule early.
 *
 *   -f     A fresh connection for each request. Otherwise connections are kept, and one more is
 *          opened whenever none is idle.
 *   -e     Even intervals. Otherwise arrivals are Poisson, and the same in every run.
 *   -t MS  The client timeout, after which it closes (1,000).
 *   -c N   At most this many connections (16,000). A request that needs one more is "unsent".
 *   -r     In place of the summary, a line for each request: its phase, from 0; the second at which
 *          it was due, on CLOCK_MONOTONIC; the seconds until it left, and until it ended; and its
 *          outcome.
 *
 * Latency counts from when a request was due, so a generator that falls behind cannot favour the
 * server; the summary says how far it did. A request belongs to the phase in which it was due, and
 * is never sent twice. openloop.h lists the outcomes. */
#include "openloop.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum { MAX_SECONDS = 600, MAX_REQUESTS = 5000000, MAX_CONNECTIONS = 1000000 };

void require(bool condition, const char *what) {
    if (!condition) {
        fprintf(stderr, "openloop: cannot %s\n", what);
        exit(2);
    }
}

void *allocate(size_t count, size_t size) {
    void *memory = calloc(count ? count : 1, size);
    require(memory != NULL, "allocate");
    return memory;
}

static _Noreturn void exit_with_usage(void) {
    fputs("usage: openloop [-f] [-e] [-r] [-t MS] [-c N] PORT PATH RATE:SECONDS...\n", stderr);
    exit(2);
}

static double parse_number(const char *what, const char *text, double min, double max) {
    char *end;
    double value = strtod(text, &end);
    if (end != text && !*end && value >= min && value <= max)
        return value;
    fprintf(stderr, "openloop: %s \"%s\" must be from %.10g to %.10g\n", what, text, min, max);
    exit(2);
}

static phase parse_phase(char *text, int64_t start) {
    char *colon = strchr(text, ':');
    if (!colon)
        exit_with_usage();
    *colon = '\0';
    double rate = parse_number("rate", text, 0, MAX_REQUESTS);
    int64_t end = start + llround(parse_number("seconds", colon + 1, 0.001, MAX_SECONDS) * SECOND);
    require(end <= MAX_SECONDS * SECOND, "run for more than 600 seconds");
    return (phase){.rate = rate, .start = start, .end = end};
}

static plan parse_arguments(int argc, char **argv) {
    plan load = {.timeout = SECOND, .max_connections = 16000};
    for (int option; (option = getopt(argc, argv, "fert:c:")) != -1;) {
        if (option == 'f')
            load.reconnects = true;
        else if (option == 'e')
            load.has_even_intervals = true;
        else if (option == 'r')
            load.prints_requests = true;
        else if (option == 't')
            load.timeout = llround(parse_number("-t", optarg, 1, 60000) * MS);
        else if (option == 'c')
            load.max_connections = (size_t)parse_number("-c", optarg, 1, MAX_CONNECTIONS);
        else
            exit_with_usage();
    }
    if (argc - optind < 3)
        exit_with_usage();
    load.port = (uint16_t)parse_number("port", argv[optind++], 1, UINT16_MAX);
    load.path = argv[optind++];
    load.phase_count = (size_t)(argc - optind);
    load.phases = allocate(load.phase_count, sizeof(phase));
    for (size_t i = 0; i < load.phase_count; i++)
        load.phases[i] = parse_phase(argv[optind++], i ? load.phases[i - 1].end : 0);
    return load;
}

/* Arrivals lie on a line of one unit a request, which a phase's rate turns into time. */
static void schedule_phase(plan *load, phase *each) {
    static unsigned short seed[3] = {1, 2, 3};
    each->requests = load->requests + load->count;
    double units = each->rate * (double)(each->end - each->start) / SECOND;
    double at = load->has_even_intervals ? 0 : -log1p(-erand48(seed));
    while (at < units) {
        require(load->count++ < MAX_REQUESTS, "send more than 5,000,000 requests");
        each->requests[each->count++] =
            (request){.due = each->start + (int64_t)(at / each->rate * SECOND), .outcome = PENDING};
        at += load->has_even_intervals ? 1 : -log1p(-erand48(seed));
    }
}

static void drop_pending_requests(phase *each) {
    while (each->count && each->requests[each->count - 1].outcome == PENDING)
        each->end = each->requests[--each->count].due;
}

static void raise_descriptor_limit(void) {
    struct rlimit limit;
    require(getrlimit(RLIMIT_NOFILE, &limit) == 0, "read the limit on descriptors");
    limit.rlim_cur = limit.rlim_max;
    require(setrlimit(RLIMIT_NOFILE, &limit) == 0, "raise the limit on descriptors");
}

int main(int argc, char **argv) {
    plan load = parse_arguments(argc, argv);
    load.requests = allocate(MAX_REQUESTS, sizeof(request)); /* only the used pages are touched */
    for (size_t i = 0; i < load.phase_count; i++)
        schedule_phase(&load, &load.phases[i]);
    raise_descriptor_limit();

    int64_t start = run_plan(&load);
    for (size_t i = 0; i < load.phase_count; i++)
        drop_pending_requests(&load.phases[i]);
    if (load.prints_requests)
        print_requests(&load, start);
    else
        print_summary(&load);
    free(load.requests);
    free(load.phases);
    return 0;
}
