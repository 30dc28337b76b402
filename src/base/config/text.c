/* Arena-allocated strings, and the formatting of names and locations for error messages. */
#include "base/config/internal.h"
#include "base/quote.h"
#include "base/utf8.h"

enum { MAX_QUOTED_LENGTH = 200 };

static const char *check_allocation(ow_config *config, const char *text) {
    config->out_of_memory |= !text;
    return text ? text : "";
}

const char *ow_config_copy_string(ow_config *config, ow_str text) {
    return check_allocation(config, ow_arena_copy(&config->arena, text));
}

const char *ow_config_finish_buf(ow_config *config, ow_buf *text) {
    return check_allocation(config, ow_buf_finish(text, &config->arena).data);
}

const char *ow_config_format(ow_config *config, const char *format, ...) {
    ow_buf text = {0};
    va_list values;
    va_start(values, format);
    ow_buf_vprintf(&text, format, values);
    va_end(values);
    return ow_config_finish_buf(config, &text);
}

const char *ow_config_quote(ow_config *config, const char *text) {
    ow_str display_text = ow_utf8_truncate(ow_str_of(text), MAX_QUOTED_LENGTH);
    ow_buf quoted = {0};
    ow_buf_add_char(&quoted, '"');
    ow_buf_add_escaped(&quoted, display_text);
    ow_buf_add(&quoted, text[display_text.len] ? OW_STR("\"...") : OW_STR("\""));
    return ow_config_finish_buf(config, &quoted);
}

const char *ow_config_format_env_name(ow_config *config, const char *name) {
    ow_buf variable = {0};
    ow_buf_add(&variable, OW_STR(OW_CONFIG_ENV_PREFIX));
    for (; *name; name++)
        ow_buf_add_char(&variable,
                        ow_to_upper(ow_config_normalize_char(*name, OW_FROM_ENVIRONMENT)));
    return ow_config_finish_buf(config, &variable);
}

const char *ow_config_format_location(ow_config *config, const ow_config_entry *entry) {
    switch (entry->source) {
    case OW_FROM_FLAG:
        return ow_config_format(config, "--%s", entry->name);
    case OW_FROM_ENVIRONMENT:
        return ow_config_format(config, OW_CONFIG_ENV_PREFIX "%s", entry->name);
    case OW_FROM_FILE:
        return ow_config_format(config, "%s:%u: %s", config->path, entry->line, entry->name);
    case OW_FROM_PROGRAM:
        break;
    }
    return ow_config_format(config, "the program's default: %s", entry->name);
}
