/* sendfile blocks while it reads the disk, whatever the socket's mode, so a file thread calls it.
 * That thread has a descriptor of its own for the socket, which the connection may close. A file in
 * memory needs neither. */
#include "server/h1/file_sender.h"

#include "async/thread_pool.h"
#include "fs/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/sendfile.h>
#include <unistd.h>

/* Per call, so that one fast client cannot monopolize a thread or a loop. */
constexpr uint64_t MAX_SENDFILE_SIZE = 4 * 1024 * 1024;

struct ow_file_sender {
    ow_work_item work;
    ow_scope *scope;
    void (*on_sent)(void *owner, ow_file_send_result result);
    void *owner; /* NULL once freed */
    /* Owned by the file thread while `work` is pending. */
    int socket;
    ow_file_range remaining;
    bool failed;
};

ow_file_sender *ow_file_sender_new(ow_exchange *exchange, int socket,
                                   void (*on_sent)(void *owner, ow_file_send_result result),
                                   void *owner) {
    ow_file_sender *sender = ow_arena_alloc(exchange->scope.arena, sizeof *sender);
    bool in_memory = exchange->response.file->file->in_memory;
    if (!sender || (!in_memory && (socket = fcntl(socket, F_DUPFD_CLOEXEC, 0)) < 0))
        return NULL;
    *sender = (ow_file_sender){.scope = &exchange->scope,
                               .on_sent = on_sent,
                               .owner = owner,
                               .socket = socket,
                               .remaining = *exchange->response.file};
    ow_scope_ref(sender->scope);
    return sender;
}

/* False if Content-Length cannot be met. A result of 0 bytes means that the file has shrunk. */
static bool send_file_range(ow_file_sender *sender, uint64_t length) {
    ow_file_range *remaining = &sender->remaining;
    ssize_t count =
        sendfile(sender->socket, remaining->file->fd, &(off_t){(off_t)remaining->offset}, length);
    if (count <= 0)
        return count < 0 && (errno == EAGAIN || errno == EINTR);
    remaining->offset += (uint64_t)count;
    remaining->length -= (uint64_t)count;
    return true;
}

/* The last byte is sent only if the file is unchanged, so that a client never receives a mix of two
 * versions as a complete response. */
static void run_send_work(ow_work_item *work) {
    ow_file_sender *sender = (ow_file_sender *)work;
    const ow_file_range *remaining = &sender->remaining;
    if (remaining->length > 1)
        sender->failed = !send_file_range(sender, OW_MIN(remaining->length - 1, MAX_SENDFILE_SIZE));
    if (remaining->length == 1)
        sender->failed = !ow_file_is_unchanged(remaining->file) || !send_file_range(sender, 1);
    if (sender->failed || !remaining->length)
        ow_file_close(remaining->file);
}

static void on_done(ow_work_item *work) {
    ow_file_sender *sender = OW_CONTAINER_OF(work, ow_file_sender, work);
    if (!sender->owner)
        ow_file_sender_free(sender);
    else if (sender->failed)
        sender->on_sent(sender->owner, OW_FILE_SEND_FAILED);
    else
        sender->on_sent(sender->owner,
                        sender->remaining.length ? OW_FILE_SEND_PARTIAL : OW_FILE_SEND_COMPLETE);
}

bool ow_file_sender_send(ow_file_sender *sender) {
    static const ow_work_kind kind = {run_send_work, on_done};
    if (sender->remaining.file->in_memory) {
        sender->failed =
            !send_file_range(sender, OW_MIN(sender->remaining.length, MAX_SENDFILE_SIZE));
        on_done(&sender->work);
        return true;
    }
    /* The queue limit was applied when the file was opened. */
    return sender->work.is_pending ||
           ow_work_submit(&sender->work, &kind, &ow_current.loop->thread_pools->files, NULL, true);
}

void ow_file_sender_free(ow_file_sender *sender) {
    sender->owner = NULL;
    if (sender->work.is_pending) {
        ow_work_cancel(&sender->work); /* on_done calls this function again */
        return;
    }
    if (!sender->remaining.file->in_memory)
        close(sender->socket);
    ow_scope_unref(sender->scope);
}
