/* The keys of session tickets, with which a client resumes TLS on any loop. */
#pragma once

#include "async/timer.h"

#include <openssl/types.h>
#include <pthread.h>

typedef struct ow_ticket_key {
    unsigned char name[16], cipher[32], mac[32];
    ow_time seals_until; /* 0 until the key is generated */
} ow_ticket_key;

typedef struct ow_tickets {
    int64_t lifetime_ms;
    pthread_mutex_t lock;
    ow_ticket_key keys[2]; /* the newer first */
} ow_tickets;

/* Makes the context's sessions resumable for `lifetime_ms`. Uses the context's app data. */
bool ow_tickets_enable(ow_tickets *tickets, SSL_CTX *context, int64_t lifetime_ms);
