/* Random trees of tasks, scopes and futures on virtual time, checked against a model at each step.
 *
 * A seed determines the whole run, so no other thread is used; blackbox/races covers threads.
 * SIMULATION_SEED is the first seed, and SIMULATION_RUNS is the number of seeds. */
#include "async/future.h"
#include "async/loop.h"
#include "async/promise.h"
#include "async/writes.h"
#include "base/log/log.h"
#include "support/random.h"
#include "support/task_check.h"

#include <outwait.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MAX_STEPS = 200,
    MAX_DEPTH = 6,
    PERMITS = 2,
    MAX_DELAY_MS = 12,
    DRAIN_MS = 10000,
    RUN_TIMEOUT_S = 60
};

#define REQUIRE(condition) ((condition) ? (void)0 : fail_requirement(#condition, __LINE__))

typedef enum { CHILD, WITHIN, SHIELD, BACKGROUND } relation;

/* The expected state of a scope. */
typedef struct scope_model {
    struct scope_model *parent;
    relation relation;
    struct future_model *task; /* a child's future */
    int64_t deadline;
    int depth;
    int running_count; /* bodies and callbacks, in this scope and its descendants */
    int cleanup_count; /* that have not run yet */
    bool ended;        /* its body has returned, or a callback has failed it */
} scope_model;

/* The expected state of a future. */
typedef struct future_model {
    ow_future *future; /* NULL once its memory is freed */
    scope_model *owner;
    int64_t completes_at, settles_by; /* completes_at applies only to a delay */
    ow_promise promise;
    ow_status status;
    bool settled, optional;
    ow_cleanup cleanup;
} future_model;

/* A cleanup, a callback or a payload: each must be called at most once. */
typedef struct {
    scope_model *owner;
    int index;
    bool called;
} callback_model;

static struct simulation {
    uint64_t random, digest;
    int step_count, pending_count, holder_count, sent, received;
    ow_semaphore *semaphore;
    ow_channel *channel;
    size_t scope_count, future_count, callback_count;
    scope_model scopes[MAX_STEPS + 1];
    future_model future_models[MAX_STEPS];
    callback_model callbacks[2 * MAX_STEPS + 1];
} simulation;

static void fail_requirement(const char *condition, int line) {
    fprintf(stderr, "%s:%d: at step %d it is false that %s\n", __FILE__, line,
            simulation.step_count, condition);
    abort();
}

static size_t random_below(size_t bound) {
    return random_next(&simulation.random, bound);
}

/* The range is small, so that many timers expire at the same time. */
static int64_t random_ms(void) {
    return (int64_t)random_below(random_below(2) ? 3 : MAX_DELAY_MS);
}

static int64_t random_timeout_ms(void) {
    return random_below(4) ? random_ms() : OW_NO_TIMEOUT;
}

static int64_t get_deadline(int64_t ms) {
    return ms == OW_NO_TIMEOUT ? INT64_MAX : ow_now_ms() + ms;
}

/* ---- The model ---- */

static bool is_shielded(const scope_model *self) {
    return self->relation == SHIELD || self->relation == BACKGROUND;
}

static bool must_be_cancelled(const scope_model *self) {
    return self->ended || (self->task && self->task->settled) ||
           (!is_shielded(self) && must_be_cancelled(self->parent));
}

/* A scope is cancelled if and only if the model says so or its deadline has passed. */
static ow_status check_scope(const scope_model *self) {
    ow_status status = ow_cancelled();
    if (must_be_cancelled(self) || ow_now_ms() > self->deadline)
        REQUIRE(status != OW_OK);
    else if (ow_now_ms() < self->deadline)
        REQUIRE(status == OW_OK);
    simulation.digest = simulation.digest * 31 + (uint64_t)ow_now_ms() + status;
    return status;
}

static void on_settled(const ow_future *future) {
    for (future_model *entry = simulation.future_models;
         entry < simulation.future_models + simulation.future_count; entry++) {
        if (entry->future != future)
            continue;
        REQUIRE(!entry->settled && ow_now_ms() <= entry->settles_by);
        REQUIRE(future->status != OW_OK || entry->completes_at < 0 ||
                ow_now_ms() == entry->completes_at);
        entry->settled = true;
        entry->status = future->status;
    }
}

static void untrack_future(void *arg) {
    future_model *self = arg;
    REQUIRE(self->settled && ow_result_status(self->future) == self->status);
    self->future = NULL;
    simulation.pending_count--;
}

static future_model *track_future(scope_model *owner, ow_future *future) {
    REQUIRE(future);
    future_model *self = &simulation.future_models[simulation.future_count++];
    *self = (future_model){future, owner, .completes_at = -1, .settles_by = owner->deadline};
    if ((self->settled = ow_settled(future)))
        self->status = ow_result_status(future);
    ow_scope_defer(ow_scope_get_memory_owner(ow_current.scope), &self->cleanup, untrack_future,
                   self);
    simulation.pending_count++;
    return self;
}

static callback_model *callback_model_new(scope_model *owner) {
    callback_model *self = &simulation.callbacks[simulation.callback_count++];
    self->owner = owner;
    return self;
}

static void record_call(void *arg) {
    callback_model *self = arg;
    REQUIRE(!self->called);
    self->called = true;
    simulation.pending_count--;
}

static void run_cleanup(void *arg) {
    callback_model *self = arg;
    record_call(self);
    REQUIRE(self->owner->ended && !self->owner->running_count &&
            self->index == self->owner->cleanup_count--);
}

static void defer_cleanup(scope_model *self) {
    callback_model *cleanup = callback_model_new(self);
    cleanup->index = ++self->cleanup_count;
    simulation.pending_count++;
    REQUIRE(ow_defer(run_cleanup, cleanup) == OW_OK);
}

static scope_model *scope_model_new(scope_model *parent, relation kind, int64_t timeout_ms) {
    scope_model *self = &simulation.scopes[simulation.scope_count++];
    *self = (scope_model){parent, kind, .deadline = get_deadline(timeout_ms)};
    self->depth = parent ? parent->depth + 1 : 0;
    if (parent && !is_shielded(self))
        self->deadline = OW_MIN(self->deadline, parent->deadline);
    return self;
}

/* Returns a recent future that `self` may use: its own, or one of an enclosing scope. */
static future_model *pick_future(const scope_model *self) {
    future_model *found = NULL;
    for (size_t i = simulation.future_count; i-- && (!found || random_below(2));) {
        const scope_model *ancestor = self;
        while (ancestor != simulation.future_models[i].owner && ancestor->parent &&
               ancestor->relation != BACKGROUND)
            ancestor = ancestor->parent;
        if (ancestor == simulation.future_models[i].owner)
            found = &simulation.future_models[i];
    }
    return found;
}

/* ---- Task operations ---- */

static ow_status run_steps(scope_model *self, size_t count);

static ow_status run_scope_body(void *arg) {
    scope_model *self = *(scope_model **)arg;
    REQUIRE(!must_be_cancelled(self));
    defer_cleanup(self);
    /* The scope stays open until its writes are complete, so `ended` is set after them. */
    ow_status status = ow_complete_writes(run_steps(self, self->parent ? random_below(12) : 30));
    self->ended = true;
    return status;
}

static ow_status on_future_completed(ow_future *future, void *state) {
    callback_model *self = state;
    REQUIRE(!self->called && ow_settled(future) && !must_be_cancelled(self->owner));
    self->called = true;
    ow_status status = run_steps(self->owner, random_below(3));
    self->owner->ended |= status != OW_OK;
    return status;
}

static void start_delay(scope_model *self) {
    int64_t ms = random_timeout_ms();
    future_model *model = track_future(self, ow_delay(ms));
    model->completes_at = get_deadline(ms);
    model->settles_by = OW_MIN(model->settles_by, model->completes_at);
}

static void start_promise(scope_model *self) {
    ow_promise promise;
    future_model *model = track_future(self, ow_promise_new_internal(&promise, "simulated"));
    model->promise = promise;
}

static void start_child(scope_model *self) {
    scope_model *child = scope_model_new(self, CHILD, OW_NO_TIMEOUT);
    child->task = track_future(
        self, ow_spawn_sized(run_scope_body, (void *)&child, sizeof(scope_model *), "child"));
}

static void start_background(scope_model *self) {
    ow_background_options options = {.timeout_ms = 1 + random_ms()};
    scope_model *job = scope_model_new(self, BACKGROUND, options.timeout_ms);
    ow_status status =
        ow_background_sized(run_scope_body, (void *)&job, sizeof(scope_model *), &options);
    REQUIRE(status == OW_OK || status == ow_cancelled());
}

static void enter_nested_scope(scope_model *self) {
    bool shield = !random_below(3);
    int64_t ms = shield ? random_ms() : random_timeout_ms();
    scope_model *inner = scope_model_new(self, shield ? SHIELD : WITHIN, ms);
    ow_status status = (shield ? ow_shield : ow_within)(ms, run_scope_body, (void *)&inner);
    REQUIRE(status != OW_OK || inner->ended);
    for (size_t i = 0; i < simulation.future_count; i++)
        REQUIRE(simulation.future_models[i].owner != inner || simulation.future_models[i].settled);
}

/* Completes any promise of the run, even one whose memory is freed. */
static void complete_promise(scope_model *self) {
    for (size_t i = simulation.future_count; i--;) {
        const future_model *entry = &simulation.future_models[i];
        if (!entry->promise.generation || random_below(2))
            continue;
        bool pending = ow_promise_wanted(entry->promise), resolves = random_below(4);
        ow_status status =
            resolves ? ow_promise_resolve(entry->promise, callback_model_new(self), record_call)
                     : ow_promise_reject(entry->promise, OW_CONFLICT);
        REQUIRE(status == (pending ? OW_OK : OW_TOO_LATE) && !(pending && entry->settled));
        REQUIRE(!ow_promise_wanted(entry->promise));
        simulation.pending_count += pending && resolves;
        return;
    }
}

static void modify_future(scope_model *self) {
    future_model *target = pick_future(self);
    if (!target)
        return;
    size_t mode = random_below(4);
    if (mode == 0) {
        ow_cancel(target->future);
        REQUIRE(target->settled);
    } else if (mode == 1) {
        ow_begin(target->future, on_future_completed, callback_model_new(self));
    } else {
        int64_t ms = random_timeout_ms();
        target->settles_by = OW_MIN(target->settles_by, get_deadline(ms));
        target->optional |= mode == 2;
        (mode == 2 ? ow_optional : ow_timeout)(target->future, ms);
    }
}

static ow_status get_effective_status(const future_model *entry) {
    return entry->optional ? OW_OK : entry->status;
}

static void await_some(scope_model *self) {
    future_model *picked[10];
    ow_future *futures[OW_ARRAY_SIZE(picked)];
    size_t count = 1 + random_below(random_below(8) ? 3 : OW_ARRAY_SIZE(picked)), first = count;
    for (size_t i = 0; i < count; i++) {
        if (!(picked[i] = pick_future(self)))
            return;
        futures[i] = picked[i]->future;
    }
    enum { ALL, SETTLED, ANY, FIRST };
    size_t mode = random_below(4);
    ow_status status = mode == ALL       ? ow_await_all_of(futures, count)
                       : mode == SETTLED ? ow_await_settled_of(futures, count)
                       : mode == ANY     ? ow_await_any_of(&first, futures, count)
                                         : ow_await_first_of(&first, futures, count);
    if (check_scope(self) != OW_OK)
        return;
    bool status_matches = status == OW_OK;
    for (size_t i = 0; i < count; i++) {
        REQUIRE(picked[i]->settled || mode == FIRST);
        REQUIRE(mode != ALL || status != OW_OK || get_effective_status(picked[i]) == OW_OK);
        status_matches |= mode != SETTLED && get_effective_status(picked[i]) == status;
    }
    REQUIRE(status_matches);
    if (mode == ANY || mode == FIRST)
        REQUIRE(first < count && picked[first]->settled &&
                status == get_effective_status(picked[first]));
}

static void sleep_randomly(scope_model *) {
    int64_t ms = random_ms(), completes_at = get_deadline(ms);
    ow_status status = ow_sleep(ms);
    REQUIRE(status == OW_OK ? ow_now_ms() == completes_at : status == ow_cancelled());
}

static void remove_holder(void *) {
    simulation.holder_count--;
}

static void hold_permit(scope_model *) {
    if (ow_acquire(simulation.semaphore) != OW_OK)
        return;
    REQUIRE(++simulation.holder_count <= PERMITS);
    if (ow_sleep(random_ms()) == OW_OK) {
        remove_holder(NULL);
        ow_release(simulation.semaphore);
    } else { /* the scope releases the permit */
        REQUIRE(ow_defer(remove_holder, NULL) == OW_OK);
    }
}

static void use_channel(scope_model *) {
    int item = simulation.step_count;
    if (random_below(2) && ow_channel_send(simulation.channel, &item) == OW_OK)
        simulation.sent += item;
    else if (ow_channel_receive(simulation.channel, &item) == OW_OK)
        simulation.received += item;
}

static ow_status run_steps(scope_model *self, size_t count) {
    static void (*const operations[])(scope_model *) = {
        start_delay,        start_promise,    complete_promise, modify_future,
        modify_future,      await_some,       await_some,       sleep_randomly,
        hold_permit,        use_channel,      defer_cleanup, /* the rest create a scope */
        start_child,        start_child,      start_child,      enter_nested_scope,
        enter_nested_scope, start_background,
    };
    enum { NESTING_OPERATION_COUNT = 6 };
    for (scope_model *entry = self; entry; entry = entry->parent)
        entry->running_count++;
    /* Sometimes continues after cancellation, as code that ignores a status would. */
    while (count-- && simulation.step_count < MAX_STEPS &&
           (check_scope(self) == OW_OK || random_below(3))) {
        simulation.step_count++;
        int64_t latest = OW_MAX(self->deadline, ow_now_ms());
        void (*operation)(scope_model *) = operations[random_below(
            OW_ARRAY_SIZE(operations) - (self->depth < MAX_DEPTH ? 0 : NESTING_OPERATION_COUNT))];
        operation(self);
        REQUIRE(ow_now_ms() <= latest ||
                operation == enter_nested_scope); /* a shield may exceed it */
    }
    for (scope_model *entry = self; entry; entry = entry->parent)
        entry->running_count--;
    return random_below(6) ? OW_OK : OW_FAILED;
}

/* ---- A run ---- */

static void require_no_leaks(void) {
    const ow_scope *root = ow_current.scope;
    ow_loop *loop = ow_current.loop;
    REQUIRE(!simulation.pending_count && !simulation.holder_count);
    REQUIRE(ow_list_is_empty(&root->children) && ow_list_is_empty(&root->futures));
    REQUIRE(loop->root_scope.children.next == loop->root_scope.children.prev);
    REQUIRE(ow_timer_heap_get_next_deadline(&loop->timers) ==
            ow_scope_get_deadline(ow_current.scope));
    for (int i = 0; i < PERMITS; i++)
        REQUIRE(ow_acquire(simulation.semaphore) == OW_OK);
    ow_channel_close(simulation.channel);
    for (int item; ow_channel_receive(simulation.channel, &item) == OW_OK;)
        simulation.received += item;
    REQUIRE(simulation.sent == simulation.received);
}

static ow_status run_simulation(void *) {
    ow_current.loop->on_settled = on_settled;
    simulation.semaphore = ow_semaphore_new(PERMITS);
    simulation.channel = ow_channel_new(sizeof(int), 1);
    int64_t ms = 1 + (int64_t)random_below((size_t)8 * MAX_DELAY_MS);
    scope_model *top = scope_model_new(NULL, SHIELD, ms);
    ow_status status = ow_within(ms, run_scope_body, (void *)&top);
    REQUIRE(status == OW_OK || status == OW_FAILED || status == OW_TIMEOUT);
    OW_TRY(ow_sleep(DRAIN_MS));
    require_no_leaks();
    return OW_OK;
}

/* Returns a digest of the statuses observed and their times. */
static uint64_t simulate_seed(uint64_t seed) {
    simulation = (struct simulation){.random = seed};
    REQUIRE(ow_run(run_simulation, NULL, .virtual_time = true) == OW_OK);
    return simulation.digest;
}

/* wrap: ow_log_write */
void __wrap_ow_log_write(ow_log_level, uint64_t, const char *, const ow_log_field *, size_t) {}

static uint64_t get_env_number(const char *name, uint64_t fallback) {
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 10) : fallback;
}

/* Runs in a child process, so that the seed is reported even after a crash or a timeout. */
static void each_future_settles_once_and_nothing_outlives_its_scope(void **) {
    uint64_t *seed =
        mmap(NULL, sizeof *seed, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    REQUIRE(seed != MAP_FAILED);
    (void)fflush(NULL);
    pid_t child = fork();
    if (child == 0) {
        *seed = get_env_number("SIMULATION_SEED", 1) - 1;
        for (uint64_t runs = get_env_number("SIMULATION_RUNS", 300); runs; runs--) {
            alarm(RUN_TIMEOUT_S);
            uint64_t digest = simulate_seed(++*seed);
            REQUIRE(*seed % 16 || simulate_seed(*seed) == digest);
        }
        exit(EXIT_SUCCESS);
    }
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    if (status)
        fail_msg("replay with SIMULATION_SEED=%llu SIMULATION_RUNS=1", (unsigned long long)*seed);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_future_settles_once_and_nothing_outlives_its_scope),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
