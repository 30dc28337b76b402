/* PQcancel blocks until the server responds, and cannot be interrupted. So each cancel request has
 * a detached thread that nothing joins: a hung server delays neither another request nor shutdown,
 * and the thread ends when the server recovers, dies or fails its keepalives. */
#include "drivers/postgres/cancel.h"

#include "async/loop.h"

#include <stdatomic.h>
#include <stdlib.h>

enum { MAX_THREADS = 256 };

struct ow_pg_cancel {
    PGcancel *request;
    void (*done)(void *owner, bool delivered);
    void *owner; /* NULL once abandoned */
    ow_loop *loop;
    ow_loop_callback report_callback;
    bool delivered;
    /* Set by the thread's exit or by ow_pg_cancel_abandon, whichever is first; the other frees. */
    atomic_bool has_single_owner;
};

static atomic_int thread_count;

static void destroy_cancel(ow_pg_cancel *cancel) {
    PQfreeCancel(cancel->request);
    free(cancel);
}

static void report_result(ow_loop_callback *callback) {
    ow_pg_cancel *cancel = OW_CONTAINER_OF(callback, ow_pg_cancel, report_callback);
    if (cancel->owner)
        cancel->done(cancel->owner, cancel->delivered);
    destroy_cancel(cancel);
    ow_loop_unref();
}

static void *send_cancel(void *self) {
    ow_pg_cancel *cancel = self;
    char reason[256];
    (void)pthread_setname_np(pthread_self(), "ow-pg-cancel");
    cancel->delivered = PQcancel(cancel->request, reason, sizeof reason);
    thread_count--;
    if (atomic_exchange(&cancel->has_single_owner, true))
        destroy_cancel(cancel);
    else
        ow_loop_post(cancel->loop, &cancel->report_callback, report_result);
    return NULL;
}

ow_pg_cancel *ow_pg_cancel_start(PGconn *connection, void (*done)(void *owner, bool delivered),
                                 void *owner) {
    ow_pg_cancel *cancel = malloc(sizeof *cancel);
    if (!cancel)
        return NULL;
    *cancel = (ow_pg_cancel){
        .request = PQgetCancel(connection), .done = done, .owner = owner, .loop = ow_current.loop};
    pthread_t thread;
    if (++thread_count > MAX_THREADS || !cancel->request ||
        pthread_create(&thread, NULL, send_cancel, cancel) != 0) {
        thread_count--;
        destroy_cancel(cancel);
        return NULL;
    }
    pthread_detach(thread);
    ow_loop_ref();
    return cancel;
}

void ow_pg_cancel_abandon(ow_pg_cancel *cancel) {
    cancel->owner = NULL;
    if (!atomic_exchange(&cancel->has_single_owner, true))
        ow_loop_unref();
}
