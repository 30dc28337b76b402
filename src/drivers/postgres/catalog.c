/* The inspection query, and the cache of its results. */
#include "drivers/postgres/catalog.h"

#include "async/loop.h"

#include <stdlib.h>

constexpr int64_t STATEMENT_TTL_MS = 60000;

enum { SOURCE_COLUMN, ARRAY_COLUMN, ELEMENT_COLUMN, BACKEND_COLUMN };

/* The query follows every word that names a function, a view or a table with triggers, in any
 * schema. Built-in objects have OIDs below 16384. The server prints a box[] with another
 * delimiter. */
const char ow_pg_inspection_query[] =
    "WITH RECURSIVE code(source) AS ("
    "  SELECT $1::text COLLATE \"C\""
    "  UNION SELECT used.source FROM code,"
    "    LATERAL (SELECT regexp_split_to_array(code.source || ' ' || lower(code.source),"
    "                    '[^0-9A-Za-z_$[:alnum:]]+')::name[] || ARRAY("
    "      SELECT (regexp_matches(code.source, '\"([^\"]+)\"', 'g'))[1]::name) OFFSET 0) AS words(names),"
    "    LATERAL ("
    "      SELECT CASE prosrc WHEN '' THEN pg_get_functiondef(oid) ELSE prosrc END"
    "        FROM pg_proc WHERE proname = ANY (names) AND oid >= 16384"
    "      UNION ALL SELECT pg_get_viewdef(oid)"
    "        FROM pg_class WHERE relname = ANY (names) AND relkind = 'v' AND oid >= 16384"
    "      UNION ALL SELECT tgfoid::regproc::text"
    "        FROM pg_class LEFT JOIN pg_inherits ON inhparent = pg_class.oid"
    "        JOIN pg_trigger ON tgrelid = ANY (ARRAY[pg_class.oid, inhrelid]) AND NOT tgisinternal"
    "        WHERE relname = ANY (names) AND code.source ~*"
    "          '[[:<:]](insert|delete|merge|truncate|(?<!for )update)[[:>:]]'"
    "    ) AS used(source)) "
    "SELECT source, NULL::oid, NULL::oid, 0 FROM code WHERE source <> $1 "
    "UNION ALL SELECT NULL, typarray, CASE typtype WHEN 'd' THEN typbasetype ELSE oid END,"
    "  pg_backend_pid() FROM pg_type WHERE typarray <> 0 AND typrelid = 0 AND typdelim = ',' "
    "ORDER BY 2";

static ow_pg_statement_info *get_set(ow_pg_catalog *catalog, uint64_t key) {
    return catalog->statements[key % OW_ARRAY_SIZE(catalog->statements)];
}

ow_pg_statement_info *ow_pg_catalog_find(ow_pg_catalog *catalog, uint64_t key) {
    ow_pg_statement_info *set = get_set(catalog, key);
    for (size_t i = 0; i < OW_ARRAY_SIZE(catalog->statements[0]); i++)
        if (set[i].key == key && set[i].expires_at > ow_clock_now())
            return &set[i];
    return NULL;
}

static ow_pg_statement_info *choose_entry(ow_pg_catalog *catalog, uint64_t key) {
    ow_pg_statement_info *set = get_set(catalog, key), *oldest = set;
    for (size_t i = 0; i < OW_ARRAY_SIZE(catalog->statements[0]); i++) {
        if (set[i].key == key)
            return &set[i];
        if (set[i].expires_at < oldest->expires_at)
            oldest = &set[i];
    }
    return oldest;
}

ow_pg_statement_info *ow_pg_catalog_add(ow_pg_catalog *catalog, uint64_t key, ow_pg_scan scan) {
    ow_pg_statement_info *entry = choose_entry(catalog, key);
    *entry = (ow_pg_statement_info){key, ow_time_after(ow_clock_now(), STATEMENT_TTL_MS), scan};
    return entry;
}

void ow_pg_catalog_remove(ow_pg_catalog *catalog, uint64_t key) {
    ow_pg_statement_info *entry = ow_pg_catalog_find(catalog, key);
    if (entry)
        entry->expires_at = 0;
}

static Oid read_oid(const PGresult *rows, int row, int column) {
    return (Oid)strtoul(PQgetvalue(rows, row, column), NULL, 10);
}

bool ow_pg_catalog_add_inspection(ow_pg_catalog *catalog, ow_pg_scan scan, const PGresult *rows,
                                  const PGconn *pg) {
    ow_pg_array_type *types = malloc((size_t)(PQntuples(rows) + 1) * sizeof *types);
    if (!types)
        return false;
    free(catalog->array_types);
    catalog->array_types = types;
    catalog->array_type_count = 0;
    for (int row = 0; row < PQntuples(rows); row++) {
        if (PQgetisnull(rows, row, SOURCE_COLUMN)) {
            types[catalog->array_type_count++] = (ow_pg_array_type){
                read_oid(rows, row, ARRAY_COLUMN), read_oid(rows, row, ELEMENT_COLUMN)};
            /* A pooler reports a synthetic process id. */
            catalog->is_direct = read_oid(rows, row, BACKEND_COLUMN) == (Oid)PQbackendPID(pg);
            continue;
        }
        ow_pg_scan used = ow_pg_scan_text(ow_str_of(PQgetvalue(rows, row, SOURCE_COLUMN)));
        scan.effect = OW_MAX(scan.effect, used.effect);
        scan.has_write |= used.has_write;
    }
    ow_pg_catalog_add(catalog, scan.words_key, scan);
    return true;
}

static int compare_array_types(const void *key, const void *element) {
    Oid left = *(const Oid *)key, right = ((const ow_pg_array_type *)element)->array;
    return (left > right) - (left < right);
}

Oid ow_pg_catalog_get_element_type(const ow_pg_catalog *catalog, Oid type) {
    if (!catalog->array_type_count)
        return 0;
    const ow_pg_array_type *found = bsearch(&type, catalog->array_types, catalog->array_type_count,
                                            sizeof *found, compare_array_types);
    return found ? found->element : 0;
}

void ow_pg_catalog_free(ow_pg_catalog *catalog) {
    free(catalog->array_types);
}
