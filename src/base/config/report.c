/* Collects and prints configuration errors. Each complete line is escaped, so text that a caller
 * has formatted into it cannot corrupt a terminal or a log. */
#include "base/config/internal.h"
#include "base/quote.h"

static void add_line(ow_buf *out, const char *text) {
    ow_buf_add_printable(out, ow_str_of(text));
    ow_buf_add_char(out, '\n');
}

static bool has_inline_comment(const ow_config_entry *entry) {
    if (!entry || entry->source != OW_FROM_FILE)
        return false;
    for (const char *at = entry->value; (at = strpbrk(at, ";#")); at++)
        if (at == entry->value || at[-1] == ' ' || at[-1] == '\t')
            return true;
    return false;
}

void ow_config_add_error(ow_config *config, const char *name, const char *format, ...) {
    ow_config_setting *setting = name ? ow_config_find_setting(config, name) : NULL;
    if (setting && setting->has_error)
        return;
    if (setting)
        setting->has_error = true;
    if (++config->error_count > OW_CONFIG_MAX_ERRORS)
        return;

    const ow_config_entry *effective_entry = setting ? setting->effective_entry : NULL;
    ow_buf text = {0};
    if (name)
        ow_buf_printf(&text, "%s: ",
                      effective_entry ? ow_config_format_location(config, effective_entry) : name);
    va_list values;
    va_start(values, format);
    ow_buf_vprintf(&text, format, values);
    va_end(values);
    if (has_inline_comment(effective_entry))
        ow_buf_add(&text, OW_STR(" (a comment needs a line of its own)"));
    add_line(&config->errors, ow_config_finish_buf(config, &text));
}

static const char *format_suggestion(ow_config *config, const ow_config_entry *entry) {
    const char *name = ow_config_suggest_name(config, entry);
    if (!name)
        return "";
    if (entry->source == OW_FROM_ENVIRONMENT)
        name = ow_config_format_env_name(config, name);
    return ow_config_format(config, "; did you mean %s%s?",
                            entry->source == OW_FROM_FLAG ? "--" : "", name);
}

/* Kubernetes injects variables named after its services, so those must not stop the program. */
static void report_unknown(ow_config *config, const ow_config_entry *entry, ow_buf *warnings) {
    const char *location = ow_config_format_location(config, entry);
    if (entry->source == OW_FROM_ENVIRONMENT)
        add_line(warnings, ow_config_format(config, "%s: warning: unknown setting, ignored%s",
                                            location, format_suggestion(config, entry)));
    else if (config->error_count >= OW_CONFIG_MAX_ERRORS)
        config->error_count++;
    else if (entry->source == OW_FROM_PROGRAM && ow_config_find_setting(config, entry->name))
        ow_config_add_error(config, NULL, "%s: must be given before the setting is read", location);
    else
        ow_config_add_error(config, NULL, "%s: unknown setting%s", location,
                            format_suggestion(config, entry));
}

static void print_lines(ow_config *config, const ow_buf *lines, FILE *err) {
    config->out_of_memory |= lines->failed;
    if (lines->len && !config->out_of_memory)
        (void)fwrite(lines->data, 1, lines->len, err);
}

static void print_errors(ow_config *config, FILE *err) {
    ow_buf warnings = {0};
    OW_LIST_FOR_EACH (link, &config->entries) {
        const ow_config_entry *entry = OW_CONTAINER_OF(link, ow_config_entry, link);
        if (!entry->is_declared)
            report_unknown(config, entry, &warnings);
    }
    if (config->error_count > OW_CONFIG_MAX_ERRORS)
        ow_buf_printf(&config->errors, "and %zu more errors\n",
                      config->error_count - OW_CONFIG_MAX_ERRORS);
    print_lines(config, &warnings, err);
    print_lines(config, &config->errors, err);
    ow_buf_free(&warnings);
}

ow_config_result ow_config_finish(ow_config *config, FILE *out, FILE *err) {
    if (config->help_requested)
        ow_config_print_help(config, out);
    else
        print_errors(config, err);

    if (config->out_of_memory) {
        (void)fputs("out of memory while reading the configuration\n", err);
        return OW_CONFIG_INVALID;
    }
    if (config->help_requested)
        return OW_CONFIG_HELP_PRINTED;
    return config->error_count ? OW_CONFIG_INVALID : OW_CONFIG_OK;
}
