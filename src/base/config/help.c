/* --help. It shows only the program's defaults, since a configured value may be a secret. */
#include "base/config/internal.h"
#include "base/quote.h"

static const char usage[] =
    "Usage: %s [--config FILE] [--NAME=VALUE]...\n"
    "\n"
    "A setting such as server.port can be given in three ways, of which the first wins:\n"
    "  as a flag           --server.port=8080\n"
    "  in the environment  " OW_CONFIG_ENV_PREFIX "SERVER_PORT=8080\n"
    "  in the file         port = 8080, under [server]\n"
    "\n"
    "The file is the one that --config or " OW_CONFIG_ENV_PREFIX
    "CONFIG names, or else " OW_CONFIG_FILE ".\n";

static ow_str get_section(const ow_list *link) {
    const char *name = OW_CONTAINER_OF(link, ow_config_setting, link)->name;
    const char *dot = strrchr(name, '.');
    return (ow_str){name, dot ? (size_t)(dot - name) : 0};
}

static bool is_same_section(const ow_list *a, const ow_list *b) {
    return ow_config_names_equal(get_section(a), get_section(b), OW_FROM_PROGRAM);
}

static bool is_first_in_section(const ow_config *config, const ow_list *link) {
    const ow_list *first = config->settings.next;
    while (!is_same_section(first, link))
        first = first->next;
    return first == link;
}

static void add_setting(ow_buf *help, const ow_config_setting *setting) {
    ow_buf_printf(help, "  --%s  ", setting->name);
    if (!setting->default_text) {
        ow_buf_add(help, OW_STR("(required)\n"));
    } else {
        ow_buf_add(help, OW_STR("(default: "));
        ow_buf_add_printable(help,
                             ow_str_of(*setting->default_text ? setting->default_text : "\"\""));
        ow_buf_add(help, OW_STR(")\n"));
    }
    if (*setting->help)
        ow_buf_printf(help, "      %s\n", setting->help);
}

static void add_section(ow_buf *help, const ow_config *config, const ow_list *first) {
    ow_buf_add_char(help, '\n');
    if (get_section(first).len)
        ow_buf_printf(help, "[%.*s]\n", OW_STR_ARGS(get_section(first)));
    OW_LIST_FOR_EACH (link, &config->settings) {
        if (is_same_section(first, link))
            add_setting(help, OW_CONTAINER_OF(link, ow_config_setting, link));
    }
}

void ow_config_print_help(ow_config *config, FILE *out) {
    ow_buf help = {0};
    ow_buf_printf(&help, usage, config->program);
    OW_LIST_FOR_EACH (link, &config->settings) {
        if (is_first_in_section(config, link))
            add_section(&help, config, link);
    }
    const char *text = ow_config_finish_buf(config, &help);
    if (!config->out_of_memory)
        (void)fputs(text, out);
}
