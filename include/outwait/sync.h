/* A mutex, a semaphore and a channel that suspend the task instead of blocking the thread.
 *
 * They work across event loops, serve waiters in FIFO order, and stop waiting when the scope is
 * cancelled. Use them instead of a pthread mutex, which would deadlock the loop if held across a
 * wait. Each lives as long as the scope that created it, so create a shared one in `main` or a
 * start hook. */
#ifndef OUTWAIT_SYNC_H
#define OUTWAIT_SYNC_H

#include <outwait/status.h>

typedef struct ow_mutex ow_mutex;
typedef struct ow_semaphore ow_semaphore;
typedef struct ow_channel ow_channel;

/* A lock or permit belongs to the scope that acquired it. It is released at the latest when that
 * scope's memory is freed, after all its work has stopped, including background jobs, so an early
 * return is safe. Releasing one that the scope does not hold is API misuse, as is locking twice on
 * one task. Acquiring suspends. */
OW_API ow_mutex *ow_mutex_new(void);
OW_API [[nodiscard]] ow_status ow_lock(ow_mutex *mutex);
OW_API void ow_unlock(ow_mutex *mutex);

/* A counting semaphore with `permits` permits, under the rules above. */
OW_API ow_semaphore *ow_semaphore_new(size_t permits);
OW_API [[nodiscard]] ow_status ow_acquire(ow_semaphore *semaphore);
OW_API void ow_release(ow_semaphore *semaphore);

/* Creates a queue of up to `capacity` items (at least 1) of `item_size` bytes. Items are copied. An
 * item may outlive its sender, so it must not point into the sender's scope. */
OW_API ow_channel *ow_channel_new(size_t item_size, size_t capacity);

/* Sends `*item`. Suspends while the channel is full. On failure, the item was not sent. */
#define ow_channel_send(channel, item) ow_channel_send_sized(channel, item, sizeof *(item))
OW_API
[[nodiscard]] ow_status ow_channel_send_sized(ow_channel *channel, const void *item, size_t size);

/* Sends `*item` without waiting, or returns OW_BUSY. Any thread. */
#define ow_channel_offer(channel, item) ow_channel_offer_sized(channel, item, sizeof *(item))
OW_API
[[nodiscard]] ow_status ow_channel_offer_sized(ow_channel *channel, const void *item, size_t size);

/* Receives the oldest item. Suspends while the channel is empty. On failure, no item was
 * removed. */
#define ow_channel_receive(channel, item) ow_channel_receive_sized(channel, item, sizeof *(item))
OW_API
[[nodiscard]] ow_status ow_channel_receive_sized(ow_channel *channel, void *item, size_t size);

/* Closes the channel: sends return OW_CLOSED, as do receives once it is empty. Any thread. */
OW_API void ow_channel_close(ow_channel *channel);

#endif
