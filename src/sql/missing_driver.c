/* The error for a database URL that no registered driver accepts.
 *
 * A driver that is not linked cannot describe itself, so this file names the bundled ones. The list
 * only affects the message: it never selects a driver, and a driver works without an entry. */
#include "sql/internal.h"

static const char *suggest_driver(const char *url) {
    if (ow_cstr_starts_with(url, "sqlite:"))
        return "sqlite";
    if (ow_cstr_starts_with(url, "postgresql://") || ow_cstr_starts_with(url, "postgres://"))
        return "postgres";
    return NULL;
}

/* Neither message quotes the URL, since it may hold a password. */
void ow_sql_report_missing_driver(const ow_sql_setup *setup) {
    const char *setting = ow_sql_get_setting_name(setup, "url"),
               *driver = suggest_driver(setup->url);
    if (driver)
        ow_config_add_error(setup->config, setting,
                            "database \"%s\": no driver is registered for its url: call "
                            "ow_app_%s(app), and link outwait::%s",
                            setup->name, driver, driver);
    else
        ow_config_add_error(setup->config, setting,
                            "database \"%s\": url must start with sqlite: or postgresql://",
                            setup->name);
}
