/* The two sources that come with the process: its flags and its environment. */
#include "base/config/internal.h"

#include <unistd.h>

static bool is_help_flag(const char *argument) {
    return ow_str_equal_nocase(ow_str_of(argument), OW_STR("--help")) || !strcmp(argument, "-h");
}

static void add_flag(ow_config *config, ow_str name, const char *value) {
    value = value ? ow_config_copy_string(config, ow_str_of(value)) : NULL;
    if (!ow_str_equal_nocase(name, OW_STR("config")))
        ow_config_add_entry(config, (ow_config_entry){.source = OW_FROM_FLAG,
                                                      .name = ow_config_copy_string(config, name),
                                                      .value = value});
    else if (value && *value)
        config->path = value;
    else
        ow_config_add_error(config, NULL, "--config: needs the name of a file");
}

/* Returns whether `next`, which may be NULL, was taken as the value. */
static bool read_flag(ow_config *config, const char *flag, const char *next) {
    ow_str rest = ow_str_of(flag);
    ow_str name = ow_str_cut(&rest, '=');
    bool takes_next = !rest.data && next && !ow_cstr_starts_with(next, "--") && !is_help_flag(next);
    add_flag(config, name, takes_next ? next : rest.data);
    return takes_next;
}

void ow_config_load_flags(ow_config *config, int argc, char **argv) {
    const char *program = argc > 0 ? argv[0] : "outwait";
    const char *slash = strrchr(program, '/');
    config->program = ow_config_copy_string(config, ow_str_of(slash ? slash + 1 : program));

    for (int i = 1; i < argc; i++) {
        const char *argument = argv[i];
        if (is_help_flag(argument))
            config->help_requested = true;
        else if (!ow_cstr_starts_with(argument, "--") || !argument[2] || argument[2] == '=')
            ow_config_add_error(config, NULL, "unexpected argument %s; write --NAME=VALUE",
                                ow_config_quote(config, argument));
        else if (read_flag(config, argument + 2, i + 1 < argc ? argv[i + 1] : NULL))
            i++;
    }
}

void ow_config_load_environment(ow_config *config) {
    for (char **variable = environ; variable && *variable; variable++) {
        if (!ow_cstr_starts_with(*variable, OW_CONFIG_ENV_PREFIX))
            continue;
        ow_str rest = ow_str_of(*variable + strlen(OW_CONFIG_ENV_PREFIX));
        ow_str name = ow_str_cut(&rest, '=');
        const char *value = ow_config_copy_string(config, rest);
        if (!ow_str_equal_nocase(name, OW_STR("config")))
            ow_config_add_entry(config,
                                (ow_config_entry){.source = OW_FROM_ENVIRONMENT,
                                                  .name = ow_config_copy_string(config, name),
                                                  .value = value});
        else if (!config->path && *value)
            config->path = value;
    }
}
