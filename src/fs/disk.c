/* Operations on users' files, as futures. A step references the scope that began it, and so keeps
 * the file's owner alive, even after its future is cancelled. */
#include "fs/disk.h"

#include "fs/file.h"
#include "net/io.h"

#include <errno.h>
#include <stdio.h>

typedef struct ow_disk_call {
    ow_future future;
    ow_disk_file *file;
    ow_str bytes;
} disk_call;

static void run_step(ow_work_item *work) {
    ow_disk_file *file = OW_CONTAINER_OF(work, ow_disk_file, work);
    file->error = file->step(file);
    if (file->error)
        ow_disk_step_close(file);
}

OW_COLD static void report_error(ow_disk_file *file, ow_future *future) {
    const char *reason = ow_errno_get_message(file->error);
    char size_reason[96];
    file->failure = ow_file_errno_to_status(file->error);
    if (file->error == EMSGSIZE) {
        file->failure = OW_REPLY_TOO_LARGE;
        /* A file of unknown size was read to one byte past its limit, which may be lower. */
        size_t limit = file->input_len ? file->input_len - 1 : file->max_size;
        (void)snprintf(size_reason, sizeof size_reason,
                       "the file exceeds the limit of %zu bytes (max_size=%zu)", limit,
                       file->max_size);
        reason = size_reason;
    } else if (file->error == EEXIST || file->error == ENXIO) {
        file->failure = file->writes ? OW_CONFLICT : OW_NOT_FOUND;
        reason = "not a regular file";
    }
    future->outcome_unknown = file->renamed;
    ow_future_fail(future, file->failure, "%s", reason);
}

static void on_step_done(ow_work_item *work) {
    ow_disk_file *file = OW_CONTAINER_OF(work, ow_disk_file, work);
    ow_future *future = (ow_future *)file->call;
    if (ow_future_is_pending(future) && file->error) {
        report_error(file, future);
    } else if (ow_future_is_pending(future)) {
        file->call->bytes = (ow_str){file->input, file->input_len};
        if (file->renamed)
            file->failure = OW_CLOSED;
        ow_future_settle(future, OW_OK);
    }
    ow_buf_free(&file->output);
    if (file->step == ow_disk_step_read_all)
        ow_arena_merge(work->scope->arena, &file->input_arena);
}

/* An open file has already been admitted, so its steps bypass the thread pool's queue limit. */
static bool begin_step(ow_disk_file *file, ow_disk_step *step, disk_call *caller) {
    static const ow_work_kind kind = {run_step, on_step_done};
    file->step = step;
    file->call = caller;
    return ow_work_submit(&file->work, &kind, &ow_current.loop->thread_pools->files,
                          ow_current.scope, file->fd >= 0);
}

static void close_file(void *arg) {
    ow_disk_file *file = arg;
    file->failure = OW_CLOSED;
    if (file->fd >= 0 && !(ow_current.loop && begin_step(file, ow_disk_step_close, NULL)))
        ow_disk_step_close(file);
}

static void stop_call(ow_future *future, ow_status reason) {
    ow_disk_file *file = ((disk_call *)future)->file;
    file->failure = reason;
    future->outcome_unknown =
        atomic_exchange(&file->commit_state, OW_DISK_CANCELLED) == OW_DISK_RENAMING;
    ow_work_cancel(&file->work);
}

static void describe_call(const ow_future *future, ow_buf *label) {
    const ow_disk_file *file = ((const disk_call *)future)->file;
    if (file)
        ow_buf_printf(label, "%s \"%s\" in \"%s\"", file->writes ? "writing" : "reading",
                      file->name, file->directory);
    else
        ow_buf_add(label, OW_STR("a file"));
}

static const ow_future_kind call_kind = {stop_call, describe_call};

/* A leading dot covers . and .., our temporary files, and other programs' configuration files. */
static bool is_safe_name(const char *name) {
    char previous = '/';
    for (; *name; previous = *name++)
        if (ow_is_control(*name) || (previous == '/' && ow_is_one_of(*name, "./")))
            return false;
    return previous != '/';
}

static bool is_usable_in_current_scope(const ow_disk_file *file) {
    return ow_scope_is_within(ow_current.scope, file->owner);
}

static const char *check_misuse(const ow_disk_file *file, bool writes) {
    if (!file || !is_usable_in_current_scope(file))
        return "the file was not opened by the current scope or an ancestor";
    if (file->writes != writes)
        return writes ? "the file is read-only (from ow_disk_open)"
                      : "the file is write-only (from ow_disk_create)";
    if (file->work.is_pending && !file->failure)
        return "the previous operation on the file is pending; await it first";
    return file->failure == OW_CLOSED ? "the file is already committed" : NULL;
}

static void submit_call(disk_call *self, ow_disk_step *step, ow_str output) {
    ow_disk_file *file = self->file;
    ow_future *future = &self->future;
    if (output.len)
        ow_buf_add(&file->output, output);
    if (!is_safe_name(file->name))
        ow_future_fail(future, OW_BAD_INPUT,
                       "invalid file name: it has a control character, or a component "
                       "that is empty or starts with a dot");
    else if (!output.data)
        ow_future_fail(future, OW_BAD_INPUT, "the content is NULL");
    else if (file->output.failed)
        ow_future_settle(future, OW_NO_MEMORY);
    else if (!begin_step(file, step, self))
        ow_future_fail(future, OW_BUSY, "file thread pool saturated (%zu threads, queue of %zu)",
                       ow_current.loop->thread_pools->files.max_threads,
                       ow_current.loop->thread_pools->files.max_queued);
    if (!file->work.is_pending)
        ow_buf_free(&file->output);
}

static ow_future *start_call(ow_disk_file *file, ow_disk_step *step, ow_str output,
                             const char *caller) {
    disk_call *self = ow_future_new(sizeof *self, &call_kind, caller);
    ow_future *future = (ow_future *)self;
    if (self)
        self->file = file;
    if (ow_future_is_pending(future)) {
        const char *misuse =
            check_misuse(file, step == ow_disk_step_append || step == ow_disk_step_commit);
        future->writes = step == ow_disk_step_commit;
        if (misuse)
            ow_future_fail(future, OW_MISUSE, "%s", misuse);
        else if (file->failure)
            ow_future_fail(future, file->failure, "an earlier operation on the file failed");
        else
            submit_call(self, step, output);
    }
    /* A rejected chunk fails the file, so that it cannot be committed with that chunk missing. */
    if (!ow_future_is_pending(future) && file && is_usable_in_current_scope(file) && !file->failure)
        file->failure = future ? future->status : OW_NO_MEMORY;
    return future;
}

static ow_disk_file *create_file(const char *directory, const char *name, bool writes) {
    if (!directory) {
        ow_fail_current_scope(OW_MISUSE, "cannot open a file: the directory is NULL");
        return NULL;
    }
    ow_disk_file *file = ow_alloc(1, sizeof *file);
    if (!file || !(file->directory = ow_format("%s", directory)) ||
        !(file->name = ow_format("%s", name ? name : "")))
        return NULL;
    file->writes = writes;
    file->owner = ow_current.scope;
    file->fd = file->parent_fd = -1;
    ow_scope_defer(file->owner, &file->cleanup, close_file, file);
    return file;
}

ow_disk_file *ow_disk_open(const char *directory, const char *name) {
    ow_disk_file *file = create_file(directory, name, false);
    return file && (file->input = ow_alloc(1, OW_DISK_CHUNK_SIZE + 1)) ? file : NULL;
}

ow_disk_file *ow_disk_create(const char *directory, const char *name) {
    return create_file(directory, name, true);
}

ow_future *ow_disk_next(ow_disk_file *file) {
    return start_call(file, ow_disk_step_read_chunk, OW_STR(""), __func__);
}

ow_future *ow_disk_append(ow_disk_file *file, ow_str chunk) {
    return start_call(file, ow_disk_step_append, chunk, __func__);
}

ow_future *ow_disk_commit(ow_disk_file *file) {
    return start_call(file, ow_disk_step_commit, OW_STR(""), __func__);
}

ow_future *ow_disk_read(const char *directory, const char *name, size_t max_size) {
    ow_disk_file *file = create_file(directory, name, false);
    if (file)
        file->max_size = max_size;
    return start_call(file, ow_disk_step_read_all, OW_STR(""), __func__);
}

ow_future *ow_disk_write(const char *directory, const char *name, ow_str content) {
    return start_call(ow_disk_create(directory, name), ow_disk_step_commit, content, __func__);
}

ow_str ow_result_bytes(const ow_future *read) {
    return ow_future_check_readable(read, &call_kind, __func__) ? ((const disk_call *)read)->bytes
                                                                : (ow_str){0};
}
