/* Connects a body source to a body writer. */
#include "server/body_writer.h"

#include "server/exchange.h"

static thread_local ow_list shutdown_listeners;

static void notify_writable(ow_loop_callback *callback) {
    ow_body_source *source = OW_CONTAINER_OF(callback, ow_body_source, callback);
    ow_scope *scope = &source->exchange->scope;
    ow_scope_ref(scope);
    source->paused = false;
    source->kind->on_writable(source);
    if (ow_current.loop->stopping && ow_list_is_linked(&source->link)) {
        ow_list_remove(&source->link);
        source->kind->on_shutdown(source);
    }
    ow_scope_unref(scope);
}

void ow_body_writer_open(ow_body_writer *writer, const ow_body_writer_kind *kind,
                         ow_body_source *source, ow_exchange *exchange) {
    *writer = (ow_body_writer){kind, source};
    source->writer = writer;
    source->exchange = exchange;
    source->paused = true;
    ow_scope_ref(&exchange->scope);
    if (!ow_list_is_linked(&shutdown_listeners))
        ow_list_init(&shutdown_listeners);
    if (source->kind->on_shutdown)
        ow_list_push_back(&shutdown_listeners, &source->link);
    ow_body_writer_notify_writable(writer);
}

/* Through the ready queue, so that a source that always has data cannot monopolize the loop. */
void ow_body_writer_notify_writable(ow_body_writer *writer) {
    if (writer->source && writer->source->paused)
        ow_loop_queue_ready(&writer->source->callback, notify_writable);
}

/* Returns the exchange's scope. The caller takes over the writer's reference to it. */
static ow_scope *detach_source(ow_body_source *source) {
    source->writer->source = NULL;
    source->writer = NULL;
    ow_loop_callback_cancel(&source->callback);
    ow_list_remove(&source->link);
    return &source->exchange->scope;
}

void ow_body_writer_abort(ow_body_writer *writer, ow_status status) {
    ow_body_source *source = writer->source;
    if (!source)
        return;
    ow_scope *scope = detach_source(source);
    ow_body_source_abort(source, status);
    ow_scope_unref(scope);
}

bool ow_body_source_write(ow_body_source *source, ow_str chunk) {
    if (!source->writer)
        return false;
    source->written += chunk.len;
    if (chunk.len && !source->writer->kind->write(source->writer, chunk))
        source->paused = true;
    return !source->paused;
}

struct ow_stream *ow_body_source_get_splice_stream(ow_body_source *source) {
    ow_body_writer *writer = source->writer;
    return writer && writer->kind->get_splice_stream ? writer->kind->get_splice_stream(writer)
                                                     : NULL;
}

void ow_body_source_end(ow_body_source *source, bool complete) {
    ow_body_writer *writer = source->writer;
    if (!writer)
        return;
    ow_scope *scope = detach_source(source);
    bool length_matches = source->length == OW_UNKNOWN_LENGTH || source->written == source->length;
    writer->kind->end(writer, complete && length_matches);
    ow_scope_unref(scope);
}

void ow_body_sources_notify_shutdown(void) {
    if (!ow_list_is_linked(&shutdown_listeners))
        return;
    OW_LIST_FOR_EACH (link, &shutdown_listeners) {
        ow_body_source *source = OW_CONTAINER_OF(link, ow_body_source, link);
        /* A paused source is notified once it is writable, since only then can it write its closing
         * message. */
        if (!source->paused)
            ow_loop_queue_ready(&source->callback, notify_writable);
    }
}
