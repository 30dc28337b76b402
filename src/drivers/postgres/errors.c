/* The server's errors and notices. A message may quote a bound value, whole or in part, from this
 * statement or an earlier one, so only text that cannot hold one is logged. */
#include "drivers/postgres/query.h"

#include <outwait/log.h>

static const char *get_field(const PGresult *result, int field) {
    const char *text = PQresultErrorField(result, field);
    return text ? text : "";
}

/* A pooler's own error has no non-localized severity, and may mean that it lost the connection. */
const char *ow_pg_get_error_code(const PGresult *result) {
    return ow_cstr_starts_with(get_field(result, PG_DIAG_SEVERITY_NONLOCALIZED), "ERROR")
               ? PQresultErrorField(result, PG_DIAG_SQLSTATE)
               : NULL;
}

static ow_sql_error classify_error(const char *code) {
    if (ow_cstr_starts_with(code, "23505"))
        return OW_SQL_UNIQUE;
    if (ow_cstr_starts_with(code, "23"))
        return OW_SQL_CONSTRAINT;
    return ow_cstr_starts_with(code, "40001") || ow_cstr_starts_with(code, "40P01")
               ? OW_SQL_SERIALIZATION
               : OW_SQL_OTHER;
}

/* The parser's errors come before any value is bound, but its data exceptions quote a literal.
 * Constraints, rollbacks, transaction states, resources and privileges name only objects. */
static bool names_only_objects(const PGresult *result) {
    const char *code = get_field(result, PG_DIAG_SQLSTATE);
    if (*get_field(result, PG_DIAG_STATEMENT_POSITION) && !*get_field(result, PG_DIAG_CONTEXT))
        return !ow_cstr_starts_with(code, "22");
    static const char *const prefixes[] = {"23",    "25",    "40",    "53",   "57",
                                           "08P01", "42501", "55000", "55P03"};
    for (size_t i = 0; i < OW_ARRAY_SIZE(prefixes); i++)
        if (ow_cstr_starts_with(code, prefixes[i]))
            return true;
    return false;
}

/* The part of the message that may be logged. A function's own message can be anything. */
static ow_str get_loggable_text(const PGresult *result) {
    const char *message = get_field(result, PG_DIAG_MESSAGE_PRIMARY);
    const char *source = get_field(result, PG_DIAG_SOURCE_FILE);
    if (ow_cstr_starts_with(source, "pl") || !*source)
        return OW_STR("");
    return names_only_objects(result) ? ow_str_of(message) : ow_sql_cut_before_values(message);
}

void ow_pg_report_error(ow_sql_operation *operation, const PGresult *result) {
    const char *code = get_field(result, PG_DIAG_SQLSTATE);
    ow_sql_set_engine_error(operation, classify_error(code), code,
                            get_field(result, PG_DIAG_MESSAGE_PRIMARY),
                            get_loggable_text(result).len);
}

void ow_pg_log_notice(void *, const PGresult *notice) {
    ow_log_debug("postgresql notice", ow_field("code", get_field(notice, PG_DIAG_SQLSTATE)),
                 ow_field("text", get_loggable_text(notice)));
}
