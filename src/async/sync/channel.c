/* Channels: a ring buffer and two permit queues. An item is copied only after its task has resumed
 * with a permit, so a cancellation never loses an item. */
#include "async/scope.h"
#include "async/sync/permit_queue.h"

#include <outwait/sync.h>
#include <string.h>

struct ow_channel {
    ow_permit_queue free_slots, items;
    size_t item_size, capacity;
    char *ring;

    pthread_mutex_t lock;
    size_t first, count;
    bool closed;
};

ow_channel *ow_channel_new(size_t item_size, size_t capacity) {
    if (!item_size || !capacity) {
        ow_fail_current_scope(OW_MISUSE,
                              "ow_channel_new needs a nonzero item_size and capacity "
                              "(item_size=%zu, capacity=%zu)",
                              item_size, capacity);
        return NULL;
    }
    ow_channel *channel = ow_alloc(1, sizeof *channel);
    char *ring = ow_alloc(capacity, item_size);
    if (!channel || !ring)
        return NULL;
    *channel = (ow_channel){.item_size = item_size, .capacity = capacity, .ring = ring};
    ow_permit_queue_init(&channel->free_slots, capacity, "of a channel's free slot");
    ow_permit_queue_init(&channel->items, 0, "of a channel's item");
    pthread_mutex_init(&channel->lock, NULL);
    return channel;
}

static ow_status check_item_size(const ow_channel *channel, size_t size) {
    if (channel && size == channel->item_size)
        return OW_OK;
    if (!channel)
        return ow_fail_current_scope(OW_MISUSE, "the channel is NULL");
    return ow_fail_current_scope(OW_MISUSE,
                                 "an item of %zu bytes does not match the channel's item_size=%zu",
                                 size, channel->item_size);
}

static char *get_slot(const ow_channel *channel, size_t index) {
    return channel->ring + (channel->first + index) % channel->capacity * channel->item_size;
}

/* The caller has a permit from `free_slots`. */
static ow_status push_item(ow_channel *channel, const void *item) {
    pthread_mutex_lock(&channel->lock);
    bool closed = channel->closed;
    if (!closed) {
        memcpy(get_slot(channel, channel->count++), item, channel->item_size);
        ow_permit_queue_release(&channel->items);
    }
    pthread_mutex_unlock(&channel->lock);
    return closed ? OW_CLOSED : OW_OK;
}

ow_status ow_channel_send_sized(ow_channel *channel, const void *item, size_t size) {
    OW_TRY(check_item_size(channel, size));
    OW_TRY(ow_permit_queue_acquire(&channel->free_slots));
    return push_item(channel, item);
}

ow_status ow_channel_offer_sized(ow_channel *channel, const void *item, size_t size) {
    OW_TRY(check_item_size(channel, size));
    OW_TRY(ow_permit_queue_try_acquire(&channel->free_slots));
    return push_item(channel, item);
}

/* Under the lock. While an item is left, the task that has its permit may still be cancelled and
 * release the permit, so the other receivers must keep waiting. */
static void close_receivers_if_drained(ow_channel *channel) {
    if (channel->closed && !channel->count)
        ow_permit_queue_close(&channel->items);
}

ow_status ow_channel_receive_sized(ow_channel *channel, void *item, size_t size) {
    OW_TRY(check_item_size(channel, size));
    OW_TRY(ow_permit_queue_acquire(&channel->items));
    pthread_mutex_lock(&channel->lock);
    memcpy(item, get_slot(channel, 0), size);
    channel->first = (channel->first + 1) % channel->capacity;
    channel->count--;
    close_receivers_if_drained(channel);
    pthread_mutex_unlock(&channel->lock);
    ow_permit_queue_release(&channel->free_slots);
    return OW_OK;
}

void ow_channel_close(ow_channel *channel) {
    if (!channel)
        return;
    pthread_mutex_lock(&channel->lock);
    channel->closed = true;
    ow_permit_queue_close(&channel->free_slots);
    close_receivers_if_drained(channel);
    pthread_mutex_unlock(&channel->lock);
}
