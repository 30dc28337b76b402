/* The two reports: a summary for people, and a line a request for programs. */
#include "openloop.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define OUTCOME_NAME(constant, name) name,
static const char *const names[] = {OUTCOMES(OUTCOME_NAME)};

static double to_seconds(int64_t time) {
    return (double)time / SECOND;
}

static int compare_ascending(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static double get_percentile(const double *sorted, size_t count, double share) {
    return sorted[(size_t)ceil((double)count * share) - 1];
}

static void print_outcome(const phase *each, outcome which) {
    double *ms = allocate(each->count, sizeof *ms);
    size_t count = 0;
    for (const request *req = each->requests; req < each->requests + each->count; req++)
        if (req->outcome == which)
            ms[count++] = to_seconds(req->ended - req->due) * 1000;
    qsort(ms, count, sizeof *ms, compare_ascending);
    if (count)
        printf("  %-8s %8zu %5.1f%%   ms: p50 %7.1f  p90 %7.1f  p99 %7.1f  max %7.1f\n",
               names[which], count, 100.0 * (double)count / (double)each->count,
               get_percentile(ms, count, 0.5), get_percentile(ms, count, 0.9),
               get_percentile(ms, count, 0.99), ms[count - 1]);
    free(ms);
}

/* By when they came, not when they were due: a queue that drains later must not raise the rate. */
static size_t count_useful_during(const plan *load, const phase *each) {
    size_t count = 0;
    for (const request *req = load->requests; req < load->requests + load->count; req++)
        count += req->outcome == USEFUL && req->ended >= each->start && req->ended < each->end;
    return count;
}

static int64_t get_max_lag(const phase *each) {
    int64_t worst = 0;
    for (const request *req = each->requests; req < each->requests + each->count; req++)
        if (req->sent - req->due > worst)
            worst = req->sent - req->due;
    return worst;
}

void print_summary(const plan *load) {
    for (const phase *each = load->phases; each < load->phases + load->phase_count; each++) {
        if (!each->count)
            continue;
        double length = to_seconds(each->end - each->start);
        printf("%g/s for %g s: %zu requests, %.0f useful responses/s, sent at most %.1f ms late\n",
               each->rate, length, each->count, (double)count_useful_during(load, each) / length,
               to_seconds(get_max_lag(each)) * 1000);
        for (outcome which = USEFUL; which < PENDING; which++)
            print_outcome(each, which);
    }
}

void print_requests(const plan *load, int64_t start) {
    for (size_t i = 0; i < load->phase_count; i++) {
        const phase *each = &load->phases[i];
        for (const request *req = each->requests; req < each->requests + each->count; req++)
            printf("%zu %.6f %.6f %.6f %s\n", i, to_seconds(start + req->due),
                   to_seconds(req->sent - req->due), to_seconds(req->ended - req->due),
                   names[req->outcome]);
    }
}
