/* Classifies a statement by its keywords. This is not a parser: it gives early and clear errors,
 * and each driver still checks the connection's state after a statement. */
#include "sql/internal.h"

static bool is_word_char(char c) {
    return ow_is_alnum(c) || c == '_' || c == '$' || (unsigned char)c >= 0x80;
}

static const char *skip_past(const char *text, const char *terminator) {
    const char *end = strstr(text, terminator);
    return end ? end + strlen(terminator) : text + strlen(text);
}

/* Takes the next word that is outside comments and quotes; an empty one at the end. */
static ow_str take_word(const char **rest) {
    const char *at = *rest;
    while (*at && !is_word_char(*at)) {
        if (at[0] == '-' && at[1] == '-')
            at = skip_past(at, "\n");
        else if (at[0] == '/' && at[1] == '*')
            at = skip_past(at + 2, "*/");
        else if (*at == '\'' || *at == '"')
            at = skip_past(at + 1, *at == '"' ? "\"" : "'");
        else
            at++;
    }
    ow_str word = {at, 0};
    while (is_word_char(at[word.len]))
        word.len++;
    *rest = at + word.len;
    return word;
}

#define IS_KEYWORD(word, keyword) ow_str_equal_nocase(word, OW_STR(keyword))

/* PostgreSQL's $$ and E'' quoting, which take_word cannot parse, and which could hide a write. */
static bool starts_postgres_quote(ow_str word, const char *rest) {
    return (word.data[0] == '$' && !ow_is_digit(word.data[1])) ||
           (IS_KEYWORD(word, "e") && *rest == '\'');
}

static bool has_write_keyword(const char *rest) {
    for (ow_str word; (word = take_word(&rest)).len;)
        if (IS_KEYWORD(word, "into") || IS_KEYWORD(word, "update") || IS_KEYWORD(word, "delete") ||
            starts_postgres_quote(word, rest))
            return true;
    return false;
}

bool ow_sql_may_write(const char *text) {
    ow_str first = take_word(&text);
    if (IS_KEYWORD(first, "select") || IS_KEYWORD(first, "values") || IS_KEYWORD(first, "table") ||
        IS_KEYWORD(first, "show"))
        return false;
    return !(IS_KEYWORD(first, "with") || IS_KEYWORD(first, "explain")) || has_write_keyword(text);
}

static bool controls_transaction(ow_str first, const char *rest, bool in_transaction) {
    if (IS_KEYWORD(first, "savepoint") || IS_KEYWORD(first, "release"))
        return !in_transaction;
    if (IS_KEYWORD(first, "rollback")) {
        ow_str second = take_word(&rest);
        return !in_transaction || !(IS_KEYWORD(second, "to") || IS_KEYWORD(take_word(&rest), "to"));
    }
    if (IS_KEYWORD(first, "prepare"))
        return IS_KEYWORD(take_word(&rest), "transaction");
    return IS_KEYWORD(first, "begin") || IS_KEYWORD(first, "start") ||
           IS_KEYWORD(first, "commit") || IS_KEYWORD(first, "end") || IS_KEYWORD(first, "abort");
}

static bool is_text_with_nul(ow_sql_value bound) {
    if (bound.value.type != OW_VALUE_TEXT || bound.is_bytes)
        return false;
    ow_str text = bound.value.as.text;
    return text.data && memchr(text.data, '\0', text.len);
}

const char *ow_sql_check_statement(ow_statement statement, bool in_transaction, ow_status *status) {
    const char *rest = statement.text ? statement.text : "";
    ow_str first = take_word(&rest);
    *status = OW_MISUSE;
    if (!first.len)
        return "the SQL text contains no statement";
    if (controls_transaction(first, rest, in_transaction))
        return "use ow_sql_begin, ow_sql_commit and ow_sql_rollback for transactions";
    if (statement.count && !statement.values)
        return "the statement's values are NULL, but its count is not 0";
    *status = OW_BAD_INPUT;
    for (size_t i = 0; i < statement.count; i++)
        if (is_text_with_nul(statement.values[i]))
            return "a text parameter cannot contain a NUL: bind bytes with ow_sql_bytes";
    return NULL;
}
