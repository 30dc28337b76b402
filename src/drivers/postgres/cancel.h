/* Asks the server to cancel what a connection is running. */
#pragma once

#include <libpq-fe.h>

typedef struct ow_pg_cancel ow_pg_cancel;

/* Calls `done` on this loop when the request has ended. If it was `delivered`, the server has acted
 * on it, and it cannot affect a later query. NULL if too many are in flight, or for lack of
 * memory. */
ow_pg_cancel *ow_pg_cancel_start(PGconn *connection, void (*done)(void *owner, bool delivered),
                                 void *owner);

/* `done` will not be called. The request may still arrive, so the connection must be closed. */
void ow_pg_cancel_abandon(ow_pg_cancel *cancel);
