/* Shared by the runtime's tests: scripted tasks, an event log, and the captured log output.
 * A test that includes this header must wrap ow_log_write. */
#pragma once

#include "base/log/log.h"
#include "support/task_check.h"

#include <outwait/promise.h>

#include <stdio.h>

static char event_log[256], captured_log[4096];

#define APPEND(array, ...)                                                                         \
    snprintf(array + strlen(array), sizeof array - strlen(array), __VA_ARGS__)

void __wrap_ow_log_write(ow_log_level, uint64_t, const char *message, const ow_log_field *fields,
                         size_t count) {
    APPEND(captured_log, "%s", message);
    for (size_t i = 0; i < count; i++)
        if (fields[i].value.type == OW_VALUE_TEXT)
            APPEND(captured_log, " %s=%s", fields[i].name, fields[i].value.as.text.data);
    APPEND(captured_log, "\n");
}

static inline int set_up(void **) {
    event_log[0] = captured_log[0] = '\0';
    return 0;
}

/* Fails the test if a CHECK failed outside ow_run. */
static inline int tear_down(void **) {
    return take_failure_count();
}

/* Appends `text` to event_log. Usable as an ow_defer callback. */
static inline void record_event(void *text) {
    APPEND(event_log, "%s", (const char *)text);
}

/* Checks the elapsed time: a virtual clock starts at zero. */
#define CHECK_TIME(ms) CHECK_INT(ow_now_ms(), ms)

typedef struct {
    int64_t ms;
    ow_status status;
} task_script;

static inline ow_status run_script(void *arg) {
    const task_script *script = arg;
    OW_TRY(ow_sleep(script->ms));
    return script->status ? ow_fail(script->status, "as planned") : OW_OK;
}

/* Spawns a child task that returns `status` after `ms`. */
static inline ow_future *spawn_script(int64_t ms, ow_status status) {
    task_script script = {ms, status};
    return ow_spawn(run_script, &script);
}

static inline ow_status sleep_for_ever(void *) {
    return ow_sleep(OW_NO_TIMEOUT);
}

static inline ow_status record_run(void *) {
    record_event("ran");
    return OW_OK;
}

/* The argument for a task that ignores its argument. */
[[maybe_unused]] static const int no_argument;
