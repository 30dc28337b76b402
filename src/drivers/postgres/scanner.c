/* Splits SQL and PL/pgSQL into tokens as the server does, and looks for those that set state. */
#include "drivers/postgres/scanner.h"

#include "format/hash.h"

constexpr int MAX_STRING_DEPTH = 4; /* of dynamic SQL inside dynamic SQL */

typedef enum { TOKEN_END, TOKEN_WORD, TOKEN_STRING, TOKEN_SYMBOL } token_type;

typedef struct {
    token_type type;
    ow_str text; /* without its quotes */
} token;

static bool is_word_char(char c) {
    return ow_is_alnum(c) || c == '_' || (unsigned char)c >= 0x80;
}

static ow_str take_bytes(ow_str *rest, size_t count) {
    ow_str taken = {rest->data, OW_MIN(count, rest->len)};
    *rest = ow_str_skip(*rest, taken.len);
    return taken;
}

/* Takes the text before `terminator`, and skips the terminator. */
static ow_str take_until(ow_str *rest, ow_str terminator) {
    const char *end = memmem(rest->data, rest->len, terminator.data, terminator.len);
    ow_str taken = take_bytes(rest, end ? (size_t)(end - rest->data) : rest->len);
    take_bytes(rest, terminator.len);
    return taken;
}

static void skip_block_comment(ow_str *rest) {
    size_t depth = 0;
    do {
        bool opens = ow_str_starts_with(*rest, OW_STR("/*"));
        bool closes = ow_str_starts_with(*rest, OW_STR("*/"));
        depth = depth + opens - closes;
        take_bytes(rest, opens || closes ? 2 : 1);
    } while (depth && rest->len);
}

/* `rest` starts at the opening quote. */
static ow_str take_quoted(ow_str *rest, bool has_escapes) {
    char quote = take_bytes(rest, 1).data[0];
    size_t length = 0;
    while (length < rest->len) {
        char c = rest->data[length];
        bool is_doubled = c == quote && length + 1 < rest->len && rest->data[length + 1] == quote;
        if (c == quote && !is_doubled)
            break;
        length += is_doubled || (has_escapes && c == '\\') ? 2 : 1;
    }
    ow_str content = take_bytes(rest, length);
    take_bytes(rest, 1);
    return content;
}

static size_t measure_word(ow_str text, size_t length, bool takes_dollars) {
    while (length < text.len &&
           (is_word_char(text.data[length]) || (takes_dollars && text.data[length] == '$')))
        length++;
    return length;
}

/* Skips white space, comments, numbers and parameters. */
static token take_token(ow_str *rest) {
    while (rest->len) {
        char c = rest->data[0];
        size_t length = c == '$' ? measure_word(*rest, 1, false) : 0;
        if (length && length < rest->len && rest->data[length] == '$' &&
            !ow_is_digit(rest->data[1]))
            return (token){TOKEN_STRING, take_until(rest, take_bytes(rest, length + 1))};
        if (c == '\'' || c == '"')
            return (token){c == '"' ? TOKEN_WORD : TOKEN_STRING, take_quoted(rest, false)};
        if (ow_to_lower(c) == 'e' && ow_str_starts_with(ow_str_skip(*rest, 1), OW_STR("'"))) {
            take_bytes(rest, 1);
            return (token){TOKEN_STRING, take_quoted(rest, true)};
        }
        if (is_word_char(c) && !ow_is_digit(c))
            return (token){TOKEN_WORD, take_bytes(rest, measure_word(*rest, 1, true))};
        if (c == '(' || c == ')' || c == ';')
            return (token){TOKEN_SYMBOL, take_bytes(rest, 1)};
        if (c == '-' && ow_str_starts_with(*rest, OW_STR("--")))
            take_until(rest, OW_STR("\n"));
        else if (c == '/' && ow_str_starts_with(*rest, OW_STR("/*")))
            skip_block_comment(rest);
        else
            take_bytes(rest, 1);
    }
    return (token){TOKEN_END, OW_STR("")};
}

static bool is_listed(token word, const ow_str *list, size_t count) {
    for (size_t i = 0; word.type != TOKEN_STRING && i < count; i++)
        if (ow_str_equal_nocase(word.text, list[i]))
            return true;
    return false;
}

#define WORD_ITEM(literal) {literal, sizeof literal - 1},
#define IS_ONE_OF(word, ...) is_any(word, OW_MAP_16_(WORD_ITEM, __VA_ARGS__))
#define is_any(word, ...) is_listed(word, OW_ARRAY_(const ow_str, __VA_ARGS__))

typedef struct {
    ow_pg_effect effect, effect_in_strings;
    token previous;
    size_t depth;            /* of parentheses */
    size_t set_config_depth; /* `depth` of the arguments of the open set_config call, or 0 */
    int temp_object_count;   /* that outlive the transaction */
    bool is_statement_start, runs_strings, has_write;
} scanner;

static void raise_effect(ow_pg_effect *effect, ow_pg_effect at_least) {
    *effect = OW_MAX(*effect, at_least);
}

static void scan_symbol(scanner *self, char symbol) {
    if (symbol == '(') {
        self->depth++;
        if (IS_ONE_OF(self->previous, "set_config")) {
            if (self->set_config_depth)
                raise_effect(&self->effect, OW_PG_SESSION_STATE);
            self->set_config_depth = self->depth;
        }
    } else if (symbol == ')' && self->depth) {
        if (self->depth == self->set_config_depth) {
            bool is_local = IS_ONE_OF(self->previous, "true");
            raise_effect(&self->effect, is_local ? OW_PG_TRANSACTION_STATE : OW_PG_SESSION_STATE);
            self->set_config_depth = 0;
        }
        self->depth--;
    }
}

static ow_pg_effect get_command_effect(token command, ow_str rest) {
    if (IS_ONE_OF(command, "set") &&
        IS_ONE_OF(take_token(&rest), "local", "transaction", "constraints"))
        return OW_PG_TRANSACTION_STATE;
    if (IS_ONE_OF(command, "load"))
        return OW_PG_BACKEND_STATE;
    return IS_ONE_OF(command, "set", "listen", "prepare") ? OW_PG_SESSION_STATE : OW_PG_NO_STATE;
}

static ow_pg_effect get_name_effect(token name) {
    if (IS_ONE_OF(name, "pg_advisory_xact_lock", "pg_advisory_xact_lock_shared",
                  "pg_try_advisory_xact_lock", "pg_try_advisory_xact_lock_shared"))
        return OW_PG_TRANSACTION_STATE;
    if (IS_ONE_OF(name, "setseed", "dblink_connect"))
        return OW_PG_BACKEND_STATE;
    return IS_ONE_OF(name, "pg_advisory_lock", "pg_advisory_lock_shared", "pg_try_advisory_lock",
                     "pg_try_advisory_lock_shared", "set_limit")
               ? OW_PG_SESSION_STATE
               : OW_PG_NO_STATE;
}

static void scan_word(scanner *self, token word, ow_str rest) {
    token previous = self->previous;
    if (self->is_statement_start)
        raise_effect(&self->effect, get_command_effect(word, rest));
    raise_effect(&self->effect, get_name_effect(word));
    if ((IS_ONE_OF(word, "hold") && IS_ONE_OF(previous, "with")) ||
        (IS_ONE_OF(word, "pg_settings") && self->has_write))
        raise_effect(&self->effect, OW_PG_SESSION_STATE);
    self->temp_object_count +=
        (IS_ONE_OF(word, "temp", "temporary") &&
         IS_ONE_OF(previous, "create", "replace", "into", "local", "global")) ||
        (IS_ONE_OF(word, "pg_temp") &&
         IS_ONE_OF(previous, "table", "into", "exists", "view", "function"));
    self->temp_object_count -= IS_ONE_OF(word, "drop") && IS_ONE_OF(previous, "commit");
    self->has_write |=
        IS_ONE_OF(word, "insert", "delete", "merge", "truncate", "create", "execute") ||
        (IS_ONE_OF(word, "update") && !IS_ONE_OF(previous, "for", "key"));
    self->runs_strings |=
        IS_ONE_OF(word, "execute") || (self->is_statement_start && IS_ONE_OF(word, "do"));
}

static scanner scan_code(ow_str rest, int string_depth) {
    scanner self = {.is_statement_start = true};
    for (token next; (next = take_token(&rest)).type != TOKEN_END; self.previous = next) {
        if (next.type == TOKEN_WORD)
            scan_word(&self, next, rest);
        else if (next.type == TOKEN_SYMBOL)
            scan_symbol(&self, next.text.data[0]);
        else if (string_depth < MAX_STRING_DEPTH)
            raise_effect(&self.effect_in_strings, scan_code(next.text, string_depth + 1).effect);
        self.is_statement_start = IS_ONE_OF(next, ";", "begin", "atomic", "then", "else", "loop");
    }
    if (self.temp_object_count > 0)
        raise_effect(&self.effect, OW_PG_SESSION_STATE);
    if (self.runs_strings)
        raise_effect(&self.effect, self.effect_in_strings);
    return self;
}

static uint64_t hash_words(ow_str rest, bool includes_strings) {
    uint64_t hash = 1;
    for (token next; (next = take_token(&rest)).type != TOKEN_END;)
        if (next.type == TOKEN_WORD || (next.type == TOKEN_STRING && includes_strings))
            hash = hash * 31 + ow_hash(next.text);
    return hash;
}

ow_pg_scan ow_pg_scan_text(ow_str text) {
    token first = take_token(&(ow_str){text.data, text.len});
    bool may_commit = IS_ONE_OF(first, "call", "do");
    scanner scanned = scan_code(text, 0);
    return (ow_pg_scan){.words_key = hash_words(text, may_commit),
                        .effect = scanned.effect,
                        .has_write = scanned.has_write,
                        .is_query =
                            may_commit ||
                            IS_ONE_OF(first, "select", "insert", "update", "delete", "with", "(",
                                      "values", "table", "merge", "explain", "execute", "fetch"),
                        .may_commit = may_commit};
}
