/* What one loop has learned from the server's catalog about the statements that it runs.
 *
 * A statement can set session state through a function, a view or a trigger, which its text does
 * not show. So before its first run it is *inspected*: the server sends the source of all the code
 * that the statement may run, which is scanned too. The same query lists the array types, and shows
 * whether there is a pooler. Results expire, since the schema can change. A zeroed catalog is
 * empty. */
#pragma once

#include "async/timer.h"
#include "drivers/postgres/scanner.h"

#include <libpq-fe.h>

typedef struct ow_pg_statement_info {
    uint64_t key; /* the hash of its text, or its `words_key` */
    ow_time expires_at;
    ow_pg_scan scan;    /* with the effect of what it may run, once it is inspected */
    bool had_many_rows; /* its last result had many rows, within the soft size limit */
} ow_pg_statement_info;

typedef struct ow_pg_array_type {
    Oid array, element;
} ow_pg_array_type;

typedef struct ow_pg_catalog {
    ow_pg_statement_info statements[256][4]; /* a set-associative cache */
    ow_pg_array_type *array_types;           /* sorted by `array` */
    size_t array_type_count;
    bool is_unreadable;
    bool is_direct; /* the latest inspection showed that there is no pooler in between */
} ow_pg_catalog;

/* The query that inspects the statement whose text is $1. */
extern const char ow_pg_inspection_query[];

/* NULL unless the statement has been inspected, and that has not expired. */
ow_pg_statement_info *ow_pg_catalog_find(ow_pg_catalog *catalog, uint64_t key);

ow_pg_statement_info *ow_pg_catalog_add(ow_pg_catalog *catalog, uint64_t key, ow_pg_scan scan);
void ow_pg_catalog_remove(ow_pg_catalog *catalog, uint64_t key);

/* Adds a statement under its `words_key`, given the rows of its inspection. False for lack of
 * memory. */
bool ow_pg_catalog_add_inspection(ow_pg_catalog *catalog, ow_pg_scan scan, const PGresult *rows,
                                  const PGconn *pg);

/* The type of the elements of an array type; 0 for any other type. */
Oid ow_pg_catalog_get_element_type(const ow_pg_catalog *catalog, Oid type);

void ow_pg_catalog_free(ow_pg_catalog *catalog);
