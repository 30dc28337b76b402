#pragma once

#include <outwait.h>

typedef struct {
    const char *address; /* numeric, since hiredis would block to resolve a name */
    int port;
    const char *list;
    const char *item; /* the result */
} popping;

/* Waits for the next item of a Redis list. ow_spawn(pop, &popping) makes a future of it. */
ow_status pop(void *arg);
