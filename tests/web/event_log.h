/* Filters and an action that record each step in `event_log`, and whose behaviour a test can
 * override at any step. A step is a filter's letter and a hook's symbol, or a word for the
 * action. */
#pragma once

#include "support/app_check.h"

#include <stdio.h>

typedef enum { PASS, RESPOND, FAIL, REJECT, HANG, RESPOND_AND_HANG, SLEEP } step_behavior;

static struct {
    char steps[512];
    struct {
        const char *step;
        step_behavior behavior;
    } overrides[2];
    step_behavior default_behavior;
} event_log;

static inline void set_two_behaviors(const char *first, step_behavior first_behavior,
                                     const char *second, step_behavior second_behavior) {
    event_log =
        (typeof(event_log)){.overrides = {{first, first_behavior}, {second, second_behavior}}};
}

static inline void set_behavior(const char *step, step_behavior behavior) {
    set_two_behaviors(step, behavior, "", PASS);
}

static inline void record_event(const char *step) {
    size_t len = strlen(event_log.steps);
    (void)snprintf(event_log.steps + len, sizeof event_log.steps - len, "%s%s", len ? " " : "",
                   step);
}

static inline ow_status run_step(ow_request *req, const char *step) {
    record_event(step);
    step_behavior behavior = event_log.default_behavior;
    for (size_t i = 0; i < OW_ARRAY_SIZE(event_log.overrides); i++)
        if (!strcmp(event_log.overrides[i].step, step))
            behavior = event_log.overrides[i].behavior;
    if (behavior == RESPOND || behavior == RESPOND_AND_HANG)
        OW_TRY(ow_send_text(req, step));
    if (behavior == FAIL)
        return ow_fail(OW_FAILED, "%s failed", step);
    if (behavior == REJECT)
        return ow_reject(req, 403, "%s", step);
    return behavior >= HANG ? ow_sleep(behavior == SLEEP ? 10 : OW_NO_TIMEOUT) : OW_OK;
}

#define LOGGING_HOOK(name, symbol)                                                                 \
    static inline ow_status log_##name(ow_request *req, void *letter) {                            \
        return run_step(req, ow_format("%s%s", (const char *)letter, symbol));                     \
    }
LOGGING_HOOK(authorize, "?")
LOGGING_HOOK(action_before, "(")
LOGGING_HOOK(action_after, ")")
LOGGING_HOOK(result_before, "[")
LOGGING_HOOK(result_after, "]")
LOGGING_HOOK(on_error, "!")

#define LOGGING_FILTER(letter)                                                                     \
    (&(ow_filter){log_authorize, log_action_before, log_action_after, log_result_before,           \
                  log_result_after, log_on_error, .state = (void *)(letter)})

static inline ow_status log_action(ow_request *req) {
    return run_step(req, "act");
}

/* Lets the hooks that follow the response run, and then compares the log with `expected`. */
#define CHECK_EVENTS(expected)                                                                     \
    do {                                                                                           \
        CHECK_OK(ow_sleep(100000));                                                                \
        CHECK_TEXT(event_log.steps, expected);                                                     \
    } while (0)
