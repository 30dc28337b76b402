/* A worker image: everything needed to start a worker process identical to one that has served. A
 * crashed worker restarts from this and not from disk, where the files may since have been replaced
 * by untested ones. */
#pragma once

#include "base/config/config.h"
#include "server/socket.h"

/* Milliseconds, or OW_NO_TIMEOUT. */
typedef struct ow_worker_timeouts {
    int64_t start_ms, shutdown_ms;
} ow_worker_timeouts;

/* Owns its descriptors. */
typedef struct ow_worker_image {
    int executable_fd; /* the executable; -1 for whatever is at its path */
    int config_fd;     /* a copy of the configuration file; -1 for whatever is at its path */
    ow_worker_timeouts timeouts;
    ow_sockets sockets;
} ow_worker_image;

#define OW_EMPTY_WORKER_IMAGE ((ow_worker_image){.executable_fd = -1, .config_fd = -1})

/* Stores this process's executable, and the file that `config` read, in `image`. If either cannot
 * be stored, its descriptor stays -1. */
void ow_worker_image_capture(ow_worker_image *image, const ow_config *config);

/* As ow_config_new, with the configuration file in `image`. */
ow_config *ow_worker_image_load_config(const ow_worker_image *image, int argc, char **argv);

void ow_worker_image_close(ow_worker_image *image);
