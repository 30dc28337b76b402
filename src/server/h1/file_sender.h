/* Sends part of a file to a plain socket, with no copy, and never reading the disk on a loop. */
#pragma once

#include "server/exchange.h"

typedef struct ow_file_sender ow_file_sender;

typedef enum ow_file_send_result {
    OW_FILE_SEND_COMPLETE,
    OW_FILE_SEND_PARTIAL,
    OW_FILE_SEND_FAILED
} ow_file_send_result;

/* A sender for the response's `file`. It references the exchange's scope until it is freed. NULL
 * for lack of memory or descriptors. */
ow_file_sender *ow_file_sender_new(ow_exchange *exchange, int socket,
                                   void (*on_sent)(void *owner, ow_file_send_result result),
                                   void *owner);

/* Sends as much as the socket accepts, then calls `on_sent` on the loop, possibly synchronously. A
 * no-op while a send is pending. False if the file thread pool rejects the work. */
bool ow_file_sender_send(ow_file_sender *sender);

/* May be called at any time. `on_sent` is not called afterwards. */
void ow_file_sender_free(ow_file_sender *sender);
