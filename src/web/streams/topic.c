/* Topics. Each is one process-wide linked list of messages, and exists while it has subscribers.
 *
 * A subscriber is only a cursor into that list, so a slow subscriber has no queue of its own and
 * delays no other. Each loop with subscribers has a shard, on which publishing schedules a delivery
 * pass: it writes new messages to writable subscribers, closes slow consumers, and records the
 * oldest offset still needed. `topics_lock` is taken per message and per pass, never per
 * subscriber. */
#include "web/streams/topic.h"

#include "base/memory/block.h"
#include "format/hash.h"
#include "web/streams/writer.h"

#include <stdlib.h>

#define HASH_NONFATAL_OOM 1 /* a failed add leaves the element's `hh.tbl` NULL */
#define HASH_FUNCTION(key, len, hash) ((hash) = (unsigned)ow_hash((ow_str){key, len}))
#include <uthash.h>

/* In bytes of the message list: how far a client may lag, and how far a publisher may lead a
 * loop. */
enum {
    MAX_SUBSCRIBER_LAG = 4 << 20,
    MAX_SUBSCRIBER_LAG_LOW_MEMORY = 256 << 10,
    MAX_PUBLISHER_LEAD = 64 << 10
};

/* Subscribers served before yielding to the loop's other callbacks and socket writes. */
enum { DELIVERY_BATCH_SIZE = 32 };

typedef struct topic_message {
    struct topic_message *next;
    uint64_t end_offset; /* the cumulative size of the messages through this one */
    ow_stream_message message;
    char text[];
} topic_message;

typedef struct {
    UT_hash_handle hh;
    topic_message *oldest, *newest; /* never NULL: the list starts with an empty message */
    ow_list shards;
    char name[];
} topic;

typedef struct {
    topic *topic;
    ow_loop *loop;
    ow_loop_callback delivery_callback;
    /* Guarded by `topics_lock`. */
    ow_list link;
    uint64_t retained_offset;  /* the `end_offset` of the slowest subscriber's cursor */
    uint64_t delivered_offset; /* the `end_offset` that the last delivery pass reached */
    bool delivery_pending;     /* a delivery pass is queued or in progress */
    /* Used only by `loop`. The messages up to `newest` are immutable. */
    const topic_message *newest;
    ow_list subscribers;
    ow_list pending_subscribers; /* not yet reached by the current pass */
    size_t lagging_count;        /* subscribers still behind after a pass */
    uint64_t min_cursor_offset;  /* over the subscribers that this pass has visited */
} topic_shard;

typedef struct {
    ow_list shard_link, writer_link;
    topic_shard *shard;
    ow_stream_writer *writer;
    const topic_message *cursor; /* the last message delivered */
    bool is_lagging;
} subscription;

static pthread_mutex_t topics_lock = PTHREAD_MUTEX_INITIALIZER;
static topic *topics;

static size_t get_message_size(const ow_stream_message *message) {
    return sizeof(topic_message) + message->data.len + message->event.len + message->id.len;
}

/* The message counts toward `server.max_memory`. Its `end_offset` is its own size until it is
 * appended. */
static topic_message *create_message(const ow_stream_message *message) {
    topic_message *self = ow_block_resize(NULL, 0, get_message_size(message));
    if (!self)
        return NULL;
    *self = (topic_message){.end_offset = get_message_size(message), .message = *message};
    ow_str *parts[] = {&self->message.data, &self->message.event, &self->message.id};
    char *next = self->text;
    for (size_t i = 0; i < OW_ARRAY_SIZE(parts); next += parts[i++]->len)
        if (parts[i]->data)
            parts[i]->data = memcpy(next, parts[i]->data, parts[i]->len);
    return self;
}

static void free_message(topic_message *self) {
    if (self)
        ow_block_free(self, get_message_size(&self->message));
}

/* The functions from here to append_message need `topics_lock`. */

static void free_messages_before(topic *self, uint64_t end) {
    while (self->oldest && self->oldest->end_offset < end) {
        topic_message *old = self->oldest;
        self->oldest = old->next;
        free_message(old);
    }
}

/* NOLINTBEGIN(readability-function-*): uthash's macros expand in place. */
static topic *find_topic(const char *name) {
    topic *found;
    HASH_FIND_STR(topics, name, found);
    return found;
}

static topic *add_topic(const char *name) {
    size_t len = strlen(name);
    topic *self = calloc(1, sizeof *self + len + 1);
    topic_message *first = create_message(&(ow_stream_message){0});
    if (self && first) {
        memcpy(self->name, name, len + 1);
        self->oldest = self->newest = first;
        ow_list_init(&self->shards);
        HASH_ADD_KEYPTR(hh, topics, self->name, (unsigned)len, self);
        if (self->hh.tbl)
            return self;
    }
    free(self);
    free_message(first);
    return NULL;
}

static void trim_topic(topic *self) {
    uint64_t retained_offset = UINT64_MAX;
    OW_LIST_FOR_EACH (link, &self->shards)
        retained_offset =
            OW_MIN(retained_offset, OW_CONTAINER_OF(link, topic_shard, link)->retained_offset);
    free_messages_before(self, retained_offset);
    if (ow_list_is_empty(&self->shards)) {
        HASH_DEL(topics, self);
        free(self);
    }
}
/* NOLINTEND(readability-function-*) */

static topic_shard *open_shard(const char *name) {
    topic *owner = find_topic(name);
    if (!owner && !(owner = add_topic(name)))
        return NULL;
    OW_LIST_FOR_EACH (link, &owner->shards)
        if (OW_CONTAINER_OF(link, topic_shard, link)->loop == ow_current.loop)
            return OW_CONTAINER_OF(link, topic_shard, link);
    topic_shard *self = malloc(sizeof *self);
    if (!self) {
        trim_topic(owner);
        return NULL;
    }
    uint64_t end = owner->newest->end_offset;
    *self = (topic_shard){owner, ow_current.loop, .retained_offset = end, .delivered_offset = end};
    ow_list_init(&self->subscribers);
    ow_list_init(&self->pending_subscribers);
    ow_list_push_back(&owner->shards, &self->link);
    ow_loop_ref(); /* other threads post to it */
    return self;
}

static void close_shard(topic_shard *self) {
    ow_list_remove(&self->link);
    trim_topic(self->topic);
    free(self);
    ow_loop_unref();
}

static void start_delivery(ow_loop_callback *callback);

static void schedule_delivery(topic_shard *self) {
    if (self->delivery_pending)
        return;
    self->delivery_pending = true;
    if (self->loop == ow_current.loop)
        ow_loop_queue_ready(&self->delivery_callback, start_delivery);
    else
        ow_loop_post(self->loop, &self->delivery_callback, start_delivery);
}

/* The bytes published since the slowest shard's last delivery pass. */
static uint64_t get_publisher_lead(const topic *self) {
    uint64_t lead = 0;
    OW_LIST_FOR_EACH (link, &self->shards)
        lead = OW_MAX(lead, self->newest->end_offset -
                                OW_CONTAINER_OF(link, topic_shard, link)->delivered_offset);
    return lead;
}

static void append_message(topic *self, topic_message *added) {
    added->end_offset += self->newest->end_offset;
    self->newest = self->newest->next = added;
    OW_LIST_FOR_EACH (link, &self->shards)
        schedule_delivery(OW_CONTAINER_OF(link, topic_shard, link));
}

/* Releases the messages that no subscriber of this shard needs. Must not be called during a
 * delivery pass. */
static void update_retained_offset(topic_shard *self, bool delivery_finished) {
    pthread_mutex_lock(&topics_lock);
    self->retained_offset = self->lagging_count ? self->min_cursor_offset : self->delivered_offset;
    self->delivery_pending &= !delivery_finished;
    if (self->delivered_offset != self->topic->newest->end_offset ||
        ow_list_is_empty(&self->subscribers))
        schedule_delivery(self);
    trim_topic(self->topic);
    pthread_mutex_unlock(&topics_lock);
}

static void set_lagging(subscription *self, bool is_lagging) {
    topic_shard *shard = self->shard;
    if (self->is_lagging == is_lagging)
        return;
    self->is_lagging = is_lagging;
    if (is_lagging)
        shard->lagging_count++;
    else if (!--shard->lagging_count && ow_list_is_empty(&shard->pending_subscribers))
        update_retained_offset(shard, false);
}

static void deliver_pending(subscription *self) {
    while (self->cursor != self->shard->newest && ow_stream_writer_is_writable(self->writer)) {
        self->cursor = self->cursor->next;
        ow_stream_writer_append(self->writer, &self->cursor->message, false);
        ow_stream_writer_flush_internal(self->writer);
    }
    if (self->cursor == self->shard->newest)
        set_lagging(self, false);
}

static void deliver_to_subscriber(subscription *self) {
    topic_shard *shard = self->shard;
    deliver_pending(self);
    uint64_t lag = shard->newest->end_offset - self->cursor->end_offset;
    if (!lag)
        return;
    set_lagging(self, true);
    if (lag > (ow_blocks_get_allocated_bytes() > ow_blocks_get_limit()
                   ? MAX_SUBSCRIBER_LAG_LOW_MEMORY
                   : MAX_SUBSCRIBER_LAG))
        ow_stream_writer_close(self->writer, OW_CLOSE_SLOW_CONSUMER);
    else
        shard->min_cursor_offset = OW_MIN(shard->min_cursor_offset, self->cursor->end_offset);
}

static void deliver_batch(ow_loop_callback *callback) {
    topic_shard *self = OW_CONTAINER_OF(callback, topic_shard, delivery_callback);
    ow_list *link;
    for (int remaining = DELIVERY_BATCH_SIZE;
         remaining && (link = ow_list_pop_front(&self->pending_subscribers)); remaining--) {
        ow_list_push_back(&self->subscribers, link);
        deliver_to_subscriber(OW_CONTAINER_OF(link, subscription, shard_link));
    }
    if (ow_list_is_empty(&self->pending_subscribers))
        update_retained_offset(self, true);
    else
        ow_loop_queue_ready(callback, deliver_batch);
}

static void start_delivery(ow_loop_callback *callback) {
    topic_shard *self = OW_CONTAINER_OF(callback, topic_shard, delivery_callback);
    bool is_empty = ow_list_is_empty(&self->subscribers);
    pthread_mutex_lock(&topics_lock);
    self->newest = self->topic->newest;
    self->min_cursor_offset = self->delivered_offset = self->newest->end_offset;
    if (is_empty)
        close_shard(self);
    pthread_mutex_unlock(&topics_lock);
    if (is_empty)
        return;
    ow_list_splice_back(&self->pending_subscribers, &self->subscribers);
    deliver_batch(callback);
}

void ow_topics_deliver_pending(ow_stream_writer *writer) {
    OW_LIST_FOR_EACH (link, &writer->subscriptions)
        deliver_pending(OW_CONTAINER_OF(link, subscription, writer_link));
}

static void remove_subscription(subscription *self) {
    ow_list_remove(&self->shard_link);
    ow_list_remove(&self->writer_link);
    set_lagging(self, false);
    if (ow_list_is_empty(&self->shard->subscribers)) {
        pthread_mutex_lock(&topics_lock);
        schedule_delivery(self->shard); /* start_delivery closes an empty shard */
        pthread_mutex_unlock(&topics_lock);
    }
    free(self);
}

void ow_topics_unsubscribe_all(ow_stream_writer *writer) {
    for (ow_list *link; (link = ow_list_pop_front(&writer->subscriptions));)
        remove_subscription(OW_CONTAINER_OF(link, subscription, writer_link));
}

static subscription *find_subscription(ow_stream_writer *writer, const char *name) {
    OW_LIST_FOR_EACH (link, &writer->subscriptions) {
        subscription *candidate = OW_CONTAINER_OF(link, subscription, writer_link);
        if (!strcmp(candidate->shard->topic->name, name))
            return candidate;
    }
    return NULL;
}

static bool add_subscription(ow_stream_writer *writer, const char *name) {
    subscription *self = malloc(sizeof *self);
    pthread_mutex_lock(&topics_lock);
    topic_shard *shard = self ? open_shard(name) : NULL;
    if (shard)
        shard->newest = shard->topic->newest;
    pthread_mutex_unlock(&topics_lock);
    if (!shard) {
        free(self);
        return false;
    }
    *self = (subscription){.shard = shard, .writer = writer, .cursor = shard->newest};
    ow_list_push_back(&shard->subscribers, &self->shard_link);
    ow_list_push_back(&writer->subscriptions, &self->writer_link);
    return true;
}

ow_status ow_subscribe(ow_request *req, const char *name) {
    ow_stream_writer *writer;
    OW_TRY(ow_stream_writer_require(&writer, req, NULL, __func__));
    if (!name)
        return ow_request_fail(req, OW_MISUSE, "ow_subscribe: the topic is NULL");
    if (writer->source.length != OW_UNKNOWN_LENGTH)
        return ow_request_fail(req, OW_MISUSE, "ow_subscribe: the stream has a fixed .length");
    if (writer->state != OW_WRITER_OPEN)
        return OW_CLOSED;
    if (!find_subscription(writer, name) && !add_subscription(writer, name))
        return ow_request_fail(req, OW_NO_MEMORY, "no memory to subscribe to a topic");
    return OW_OK;
}

void ow_unsubscribe(ow_request *req, const char *name) {
    ow_stream_writer *writer;
    if (ow_stream_writer_require(&writer, req, NULL, __func__) != OW_OK || !name)
        return;
    subscription *found = find_subscription(writer, name);
    if (found)
        remove_subscription(found);
}

/* Takes ownership of `added` and returns true, unless a shard is more than `max_lead` bytes
 * behind. */
static bool try_publish(const char *name, topic_message *added, uint64_t max_lead) {
    pthread_mutex_lock(&topics_lock);
    topic *self = find_topic(name);
    bool accepted = !self || get_publisher_lead(self) <= max_lead;
    if (self && accepted)
        append_message(self, added);
    pthread_mutex_unlock(&topics_lock);
    if (!self)
        free_message(added);
    return accepted;
}

static ow_status publish_message(const char *name, topic_message *added) {
    if (!added)
        return ow_fail(OW_NO_MEMORY, "no memory to publish a message");
    while (ow_current.task && !ow_current.scope->cancelled) {
        if (try_publish(name, added, MAX_PUBLISHER_LEAD))
            return OW_OK;
        (void)ow_sleep(1);
    }
    if (try_publish(name, added, MAX_SUBSCRIBER_LAG / 2))
        return OW_OK;
    free_message(added);
    return ow_fail(OW_BUSY, "ow_publish: an event loop has over %d undelivered bytes of the topic",
                   MAX_SUBSCRIBER_LAG / 2);
}

ow_status ow_publish_with(const char *name, ow_value data, const ow_write_options *options) {
    if (!name)
        return ow_fail_current_scope(OW_MISUSE, "ow_publish: the topic is NULL");
    ow_stream_message message;
    ow_buf scratch = {0};
    const char *error;
    ow_status status = ow_stream_message_init(&message, data, options, &scratch, &error);
    topic_message *added = status == OW_OK ? create_message(&message) : NULL;
    ow_buf_free(&scratch);
    return status == OW_OK ? publish_message(name, added)
                           : ow_fail_current_scope(status, "%s", error);
}
