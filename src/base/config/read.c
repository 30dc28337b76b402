/* Typed reads. Each shows its default in --help as a user would write it. */
#include "base/config/internal.h"

#include <inttypes.h>
#include <stdckdint.h>

/* Keeps a duration far from overflow when it is turned to nanoseconds and added to a clock. */
constexpr int64_t MAX_DURATION_MS = INT64_C(365) * 24 * 60 * 60 * 1000;

typedef struct unit {
    const char *suffix;
    int64_t multiplier;
} unit;

/* Each table ends with a NULL suffix. The first unit that divides a default is used to show it. */
static const unit size_units[] = {
    {"G", 1 << 30},   {"M", 1 << 20},   {"K", 1 << 10},   {"", 1},
    {"B", 1},         {"GB", 1 << 30},  {"MB", 1 << 20},  {"KB", 1 << 10},
    {"GiB", 1 << 30}, {"MiB", 1 << 20}, {"KiB", 1 << 10}, {NULL, 0},
};
static const unit time_units[] = {
    {"d", 86400000}, {"h", 3600000}, {"m", 60000}, {"s", 1000}, {"ms", 1}, {"", 1}, {NULL, 0},
};

static bool parse_amount(const char *value, const unit *units, int64_t *amount) {
    ow_str text = ow_str_trim(ow_str_of(value));
    ow_str digits = {text.data, strspn(text.data, "0123456789")};
    ow_str suffix = ow_str_trim(ow_str_skip(text, digits.len));
    while (units->suffix && !ow_str_equal_nocase(suffix, ow_str_of(units->suffix)))
        units++;
    return units->suffix && ow_str_to_int(digits, amount) &&
           !ckd_mul(amount, *amount, units->multiplier);
}

static const char *format_amount(ow_config *config, uint64_t amount, const unit *units) {
    if (!amount)
        return "0";
    while (amount % (uint64_t)units->multiplier)
        units++;
    return ow_config_format(config, "%" PRIu64 "%s", amount / (uint64_t)units->multiplier,
                            units->suffix);
}

static bool equals_keyword(const char *value, const char *word) {
    return ow_str_equal_nocase(ow_str_trim(ow_str_of(value)), ow_str_of(word));
}

static void report_missing(ow_config *config, const char *name) {
    if (config->for_test) {
        ow_config_add_error(config, name, "is required; a test gives it with ow_app_default");
        return;
    }
    const char *dot = strrchr(name, '.');
    const char *section_hint =
        dot ? ow_config_format(config, " under [%.*s]", (int)(dot - name), name) : "";
    ow_config_add_error(
        config, name, "is required; pass --%s=VALUE, set %s, or write \"%s = VALUE\"%s in %s", name,
        ow_config_format_env_name(config, name), dot ? dot + 1 : name, section_hint, config->path);
}

const char *ow_config_get_string(ow_config *config, const char *name, const char *fallback,
                                 const char *help) {
    const char *value = ow_config_declare_setting(config, name, fallback, help);
    if (value)
        return value;
    if (fallback)
        return ow_config_copy_string(config, ow_str_of(fallback));
    if (name)
        report_missing(config, name);
    return "";
}

const char *ow_config_get_required(ow_config *config, const char *name, const char *help) {
    const char *value = ow_config_declare_setting(config, name, NULL, help);
    return value ? value : "";
}

int64_t ow_config_get_int(ow_config *config, const char *name, int64_t fallback, int64_t min,
                          int64_t max, const char *help) {
    const char *display_text = ow_config_format(config, "%" PRId64, fallback);
    const char *value = ow_config_declare_setting(config, name, display_text, help);
    if (!value)
        return fallback;
    int64_t number;
    if (ow_str_to_int_in_range(ow_str_trim(ow_str_of(value)), min, max, &number))
        return number;
    ow_config_add_error(config, name, "%s must be a whole number from %" PRId64 " to %" PRId64,
                        ow_config_quote(config, value), min, max);
    return fallback;
}

size_t ow_config_get_size(ow_config *config, const char *name, size_t fallback, size_t min,
                          const char *help) {
    const char *display_text = format_amount(config, fallback, size_units);
    const char *value = ow_config_declare_setting(config, name, display_text, help);
    if (!value)
        return fallback;
    int64_t bytes;
    if (!parse_amount(value, size_units, &bytes))
        ow_config_add_error(config, name,
                            "%s must be a whole number of bytes, or of K, M or G, as in 64K",
                            ow_config_quote(config, value));
    else if ((size_t)bytes < min)
        ow_config_add_error(config, name, "%s must be at least %s", ow_config_quote(config, value),
                            format_amount(config, min, size_units));
    else
        return (size_t)bytes;
    return fallback;
}

int64_t ow_config_get_ms(ow_config *config, const char *name, int64_t fallback, const char *help) {
    const char *display_text =
        fallback < 0 ? "off" : format_amount(config, (uint64_t)fallback, time_units);
    const char *value = ow_config_declare_setting(config, name, display_text, help);
    if (!value)
        return fallback;
    if (equals_keyword(value, "off"))
        return OW_NO_TIMEOUT;
    int64_t ms;
    if (!parse_amount(value, time_units, &ms))
        ow_config_add_error(
            config, name,
            "%s must be a whole number of ms, s, m, h or d, as in 250ms or 30s, or off",
            ow_config_quote(config, value));
    else if (ms > MAX_DURATION_MS)
        ow_config_add_error(config, name, "%s must be at most a year; write off for no limit",
                            ow_config_quote(config, value));
    else
        return ms;
    return fallback;
}

bool ow_config_get_bool(ow_config *config, const char *name, bool fallback, const char *help) {
    const char *value = ow_config_declare_setting(config, name, fallback ? "on" : "off", help);
    bool on = fallback;
    if (value && !ow_str_to_bool(ow_str_trim(ow_str_of(value)), &on))
        ow_config_add_error(config, name, "%s must be on or off", ow_config_quote(config, value));
    return on;
}

static const char *format_choices(ow_config *config, const char *const *choices) {
    ow_buf list = {0};
    for (size_t i = 0; choices[i]; i++) {
        if (i)
            ow_buf_add(&list, choices[i + 1] ? OW_STR(", ") : OW_STR(" or "));
        ow_buf_add(&list, ow_str_of(choices[i]));
    }
    return ow_config_finish_buf(config, &list);
}

int ow_config_get_choice(ow_config *config, const char *name, int fallback,
                         const char *const *choices, const char *help) {
    const char *value = ow_config_declare_setting(config, name, choices[fallback], help);
    if (!value)
        return fallback;
    for (int i = 0; choices[i]; i++)
        if (equals_keyword(value, choices[i]))
            return i;
    ow_config_add_error(config, name, "%s must be %s", ow_config_quote(config, value),
                        format_choices(config, choices));
    return fallback;
}
