/* The SQLite driver: assigns each operation a thread and a connection.
 *
 * Reads go to `reader_pool`, and each takes any idle connection. Everything else waits in
 * `write_queue` for the one writer connection, which a transaction keeps, with no thread, between
 * its statements. So there is no lock contention within a process. An in-memory database has only
 * that connection, so while a cursor is paused on it, queued operations are rejected: the cursor's
 * reader may be waiting for one of them. */
#include "drivers/sqlite/connection.h"
#include "runtime/threads.h"

#include <stdlib.h>

enum { DEFAULT_READERS = 4, DEFAULT_QUEUE = 1000, DEFAULT_CURSORS = 16, MAX_THREADS = 256 };

typedef struct {
    const char *name, *path;
    size_t max_queued, max_cursors;
    ow_thread_pool reader_pool, writer_pool;
    ow_sqlite_connection writer;
    atomic_size_t cursor_count;

    pthread_mutex_t lock; /* guards the fields below */
    ow_list idle_readers;
    bool is_writer_busy, is_cursor_paused;
    ow_list write_queue;
    size_t queued_count;
} engine;

typedef struct {
    ow_sql_operation *operation;
    ow_loop *loop;
    atomic_int phase;
    bool uses_writer, resumed;
    ow_sqlite_connection *reader; /* kept while its stream is paused */
    ow_list link;                 /* in `write_queue` */
    ow_loop_callback grant_callback;
    ow_work_item work;
} operation_state;

static bool needs_writer(const ow_sql_operation *operation) {
    const engine *self = operation->engine;
    return operation->writes || operation->connection || operation->kind == OW_SQL_BEGIN ||
           ow_sqlite_is_in_memory(self->path);
}

static void finish_operation(ow_sql_operation *operation) {
    engine *self = operation->engine;
    if (operation->is_streaming && !operation->has_more)
        self->cursor_count--;
    ow_sql_operation_complete(operation);
}

OW_COLD static void reject_busy(ow_sql_operation *operation, const char *what, const char *key,
                                size_t limit) {
    const engine *self = operation->engine;
    ow_sql_fail(operation, OW_BUSY, "too many %s (database.%s.%s=%zu)", what, self->name, key,
                limit);
    finish_operation(operation);
}

OW_COLD static void reject_for_open_cursor(ow_loop_callback *grant_callback) {
    ow_sql_operation *operation =
        OW_CONTAINER_OF(grant_callback, operation_state, grant_callback)->operation;
    ow_sql_fail(operation, OW_BUSY,
                "an open cursor holds the only connection of sqlite::memory:; read it to its end "
                "first, or keep the database in a file");
    finish_operation(operation);
}

static void set_cursor_paused(engine *self, bool is_paused) {
    pthread_mutex_lock(&self->lock);
    self->is_cursor_paused = is_paused;
    for (ow_list *link; is_paused && (link = ow_list_pop_front(&self->write_queue));
         self->queued_count--) {
        operation_state *next = OW_CONTAINER_OF(link, operation_state, link);
        ow_loop_post(next->loop, &next->grant_callback, reject_for_open_cursor);
    }
    pthread_mutex_unlock(&self->lock);
}

static void on_work_done(ow_work_item *work) {
    operation_state *state = OW_CONTAINER_OF(work, operation_state, work);
    if (state->uses_writer && state->operation->has_more && state->phase != OW_SQLITE_CANCELLED)
        set_cursor_paused(state->operation->engine, true);
    finish_operation(state->operation);
}

/* NULL for lack of memory. Readers never outnumber the reader threads plus the cursors. */
static ow_sqlite_connection *acquire_reader(engine *self) {
    pthread_mutex_lock(&self->lock);
    ow_list *link = ow_list_pop_front(&self->idle_readers);
    pthread_mutex_unlock(&self->lock);
    if (link)
        return OW_CONTAINER_OF(link, ow_sqlite_connection, link);
    ow_sqlite_connection *reader = malloc(sizeof *reader);
    if (reader)
        *reader = (ow_sqlite_connection){.path = self->path, .is_read_only = true};
    return reader;
}

static void run_read(ow_work_item *work) {
    operation_state *read = OW_CONTAINER_OF(work, operation_state, work);
    engine *self = read->operation->engine;
    if (!read->reader)
        read->reader = acquire_reader(self);
    if (!read->reader) {
        ow_sql_fail(read->operation, OW_NO_MEMORY, "out of memory for a reader connection");
    } else if (!ow_sqlite_run_operation(read->reader, read->operation, &read->phase)) {
        pthread_mutex_lock(&self->lock);
        ow_list_push_front(&self->idle_readers, &read->reader->link);
        pthread_mutex_unlock(&self->lock);
    }
}

static void submit_read(operation_state *read) {
    static const ow_work_kind kind = {run_read, on_work_done};
    engine *self = read->operation->engine;
    if (!ow_work_submit(&read->work, &kind, &self->reader_pool, NULL, read->resumed))
        reject_busy(read->operation, "reads are waiting", "queue", self->max_queued);
}

static void on_writer_granted(ow_loop_callback *grant_callback);

/* Any thread. A queued operation holds a reference to its loop, so posting to that loop is safe. */
static void release_writer(engine *self) {
    pthread_mutex_lock(&self->lock);
    ow_list *link = ow_list_pop_front(&self->write_queue);
    self->queued_count -= link != NULL;
    self->is_writer_busy = link != NULL;
    pthread_mutex_unlock(&self->lock);
    if (link) {
        operation_state *next = OW_CONTAINER_OF(link, operation_state, link);
        ow_loop_post(next->loop, &next->grant_callback, on_writer_granted);
    }
}

static void run_write(ow_work_item *work) {
    operation_state *write = OW_CONTAINER_OF(work, operation_state, work);
    engine *self = write->operation->engine;
    if (!ow_sqlite_run_operation(&self->writer, write->operation, &write->phase))
        release_writer(self);
}

/* `write` must hold the writer connection. Fails only if the writer thread cannot be started. */
static void submit_write(operation_state *write) {
    static const ow_work_kind kind = {run_write, on_work_done};
    engine *self = write->operation->engine;
    if (ow_work_submit(&write->work, &kind, &self->writer_pool, NULL, true))
        return;
    release_writer(self);
    ow_sql_fail(write->operation, OW_BUSY, "cannot start the SQLite writer thread");
    finish_operation(write->operation);
}

static void on_writer_granted(ow_loop_callback *grant_callback) {
    submit_write(OW_CONTAINER_OF(grant_callback, operation_state, grant_callback));
}

static void enqueue_write(operation_state *write) {
    engine *self = write->operation->engine;
    pthread_mutex_lock(&self->lock);
    bool first = !self->is_writer_busy, is_blocked = self->is_cursor_paused;
    bool must_wait = !first && !is_blocked && self->queued_count < self->max_queued;
    self->is_writer_busy = true;
    self->queued_count += must_wait;
    if (must_wait)
        ow_list_push_back(&self->write_queue, &write->link);
    pthread_mutex_unlock(&self->lock);
    if (first)
        submit_write(write);
    else if (is_blocked)
        reject_for_open_cursor(&write->grant_callback);
    else if (!must_wait)
        reject_busy(write->operation, "writes are waiting", "queue", self->max_queued);
}

static bool dequeue_write(operation_state *write) {
    engine *self = write->operation->engine;
    pthread_mutex_lock(&self->lock);
    bool was_queued = ow_list_is_linked(&write->link);
    ow_list_remove(&write->link);
    self->queued_count -= was_queued;
    pthread_mutex_unlock(&self->lock);
    return was_queued;
}

static void start_operation(ow_sql_operation *operation) {
    engine *self = operation->engine;
    operation_state *state = operation->state;
    state->operation = operation;
    state->loop = ow_current.loop;
    state->uses_writer = needs_writer(operation);
    if (operation->is_streaming && ++self->cursor_count > self->max_cursors)
        reject_busy(operation, "cursors are open", "cursors", self->max_cursors);
    else if (operation->connection)
        submit_write(state);
    else if (state->uses_writer)
        enqueue_write(state);
    else
        submit_read(state);
}

static void resume_operation(ow_sql_operation *operation, bool is_needed) {
    operation_state *state = operation->state;
    state->resumed = true;
    if (!is_needed)
        state->phase = OW_SQLITE_CANCELLED;
    if (state->uses_writer) {
        set_cursor_paused(operation->engine, false);
        submit_write(state);
    } else {
        submit_read(state);
    }
}

static bool cancel_operation(ow_sql_operation *operation) {
    operation_state *state = operation->state;
    if (!ow_sqlite_enter_phase(&state->phase, OW_SQLITE_CANCELLED))
        return true;
    /* An operation that holds a connection must still run on a thread, to release it. */
    if (state->uses_writer ? dequeue_write(state)
                           : !state->resumed && ow_work_withdraw(&state->work))
        finish_operation(operation);
    return false;
}

static size_t read_count(const ow_sql_setup *setup, const char *key, int64_t fallback, int64_t min,
                         int64_t max, const char *help) {
    return (size_t)ow_config_get_int(setup->config, ow_sql_get_setting_name(setup, key), fallback,
                                     min, max, help);
}

static const char *read_path(const ow_sql_setup *setup) {
    const char *path = strchr(setup->url, ':') + 1;
    bool names_host = strncmp(path, "//", 2) == 0 && path[2] != '/';
    if (!*path || names_host)
        ow_config_add_error(setup->config, ow_sql_get_setting_name(setup, "url"),
                            "database \"%s\": url must be like sqlite:data/app.db, "
                            "sqlite:/var/lib/app.db or sqlite::memory:",
                            setup->name);
    return path;
}

static void *open_engine(const ow_sql_setup *setup) {
    engine *self = ow_components_check_allocation(setup->component->app,
                                                  ow_arena_alloc(setup->arena, sizeof *self));
    if (!self)
        return NULL;
    *self = (engine){.name = setup->name, .path = read_path(setup)};
    self->writer.path = self->path;
    if (!sqlite3_threadsafe())
        ow_config_add_error(setup->config, ow_sql_get_setting_name(setup, "url"),
                            "needs an SQLite that was not built with SQLITE_THREADSAFE=0");
    size_t readers =
        read_count(setup, "readers", DEFAULT_READERS, 1, MAX_THREADS, "Number of reader threads");
    self->max_queued = read_count(setup, "queue", DEFAULT_QUEUE, 0, INT32_MAX,
                                  "Maximum queued reads, and maximum queued writes; more get 503");
    self->max_cursors = read_count(setup, "cursors", DEFAULT_CURSORS, 1, INT32_MAX,
                                   "Maximum open cursors; more get 503");
    ow_thread_pool_init(&self->reader_pool, "ow-sqlite-read", readers, self->max_queued,
                        ow_run_pool_thread);
    ow_thread_pool_init(&self->writer_pool, "ow-sqlite-write", 1, 0, ow_run_pool_thread);
    pthread_mutex_init(&self->lock, NULL);
    ow_list_init(&self->idle_readers);
    ow_list_init(&self->write_queue);
    return self;
}

static void free_engine(void *arg) {
    engine *self = arg;
    ow_thread_pool_free(&self->reader_pool);
    ow_thread_pool_free(&self->writer_pool);
    for (ow_list *link; (link = ow_list_pop_front(&self->idle_readers));) {
        ow_sqlite_connection *reader = OW_CONTAINER_OF(link, ow_sqlite_connection, link);
        ow_sqlite_close(reader);
        free(reader);
    }
    ow_sqlite_close(&self->writer);
    pthread_mutex_destroy(&self->lock);
}

/* The writer is busy for the whole of a transaction, although its thread is not. */
static ow_resource_usage get_usage(void *arg) {
    engine *self = arg;
    ow_resource_usage total = ow_thread_pool_get_usage(&self->reader_pool);
    total.limit++;
    total.open += ow_thread_pool_get_usage(&self->writer_pool).open;
    pthread_mutex_lock(&self->lock);
    total.busy += self->is_writer_busy;
    total.waiting += self->queued_count;
    pthread_mutex_unlock(&self->lock);
    return total;
}

void ow_app_sqlite(ow_app *app) {
    static const char *const url_prefixes[] = {"sqlite:", NULL};
    static const ow_sql_driver driver = {.name = "sqlite",
                                         .system_name = "sqlite",
                                         .url_prefixes = url_prefixes,
                                         .test_url = "sqlite::memory:",
                                         .state_size = sizeof(operation_state),
                                         .open = open_engine,
                                         .free = free_engine,
                                         .get_usage = get_usage,
                                         .start = start_operation,
                                         .resume = resume_operation,
                                         .cancel = cancel_operation};
    ow_sql_register_driver(app, &driver, __func__);
}
