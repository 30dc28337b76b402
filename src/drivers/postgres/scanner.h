/* What the text of a statement, a function or a view shows about the state that it sets. */
#pragma once

#include "base/str.h"

/* How long the state that some SQL sets would last. Later values include earlier ones. */
typedef enum ow_pg_effect : uint8_t {
    OW_PG_NO_STATE,
    OW_PG_TRANSACTION_STATE,
    OW_PG_SESSION_STATE,
    OW_PG_BACKEND_STATE, /* which DISCARD ALL does not reset */
} ow_pg_effect;

typedef struct ow_pg_scan {
    uint64_t words_key; /* a hash that texts share if they differ only in their literals */
    ow_pg_effect effect;
    bool is_query;   /* it may return rows, or run functions and triggers */
    bool has_write;  /* a word shows that it writes; the lack of one is no proof that it does not */
    bool may_commit; /* CALL and DO can commit before they fail */
} ow_pg_scan;

/* This is not a parser: where the text is ambiguous, the effect is overestimated. */
ow_pg_scan ow_pg_scan_text(ow_str text);
