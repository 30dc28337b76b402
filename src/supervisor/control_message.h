/* The messages between a supervisor and a worker process, over a socket pair. Commands are not sent
 * as signals, since a terminal or a service manager may signal both processes at once. */
#pragma once

#include "supervisor/worker_image.h"

typedef enum ow_control_message_type {
    /* To the worker. */
    OW_CONTROL_START,      /* the first message, with a worker image */
    OW_CONTROL_DRAIN,      /* drain with a long idle timeout: another worker has taken over */
    OW_CONTROL_DRAIN_FAST, /* after OW_CONTROL_DRAIN: shorten the idle timeout */
    OW_CONTROL_STOP,       /* drain: the service is shutting down */
    OW_CONTROL_CANCEL,     /* after OW_CONTROL_STOP: cancel the remaining work */
    /* To the supervisor. */
    OW_CONTROL_READY, /* with the worker image that it serves */
    OW_CONTROL_HEARTBEAT,
} ow_control_message_type;

typedef struct ow_control_message {
    uint32_t version; /* set by ow_control_send_message */
    ow_control_message_type type;
    int64_t heartbeat_ms; /* with OW_CONTROL_START: the heartbeat interval; 0 for none */
    ow_worker_image image;
} ow_control_message;

/* Neither blocks. The sender keeps its descriptors, and the receiver owns copies. */
bool ow_control_send_message(int channel, ow_control_message message);
bool ow_control_send_command(int channel, ow_control_message_type type);

typedef enum {
    OW_CONTROL_RECEIVED,
    OW_CONTROL_WOULD_BLOCK,
    OW_CONTROL_CLOSED
} ow_control_receive_result;

/* A truncated message, or one of another protocol version, gives OW_CONTROL_CLOSED. */
ow_control_receive_result ow_control_receive_message(int channel, ow_control_message *message);
