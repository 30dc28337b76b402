/* Stores the entries and the settings, and selects the effective entry of each setting. */
#include "base/config/internal.h"

#include <stdlib.h>

static void *allocate_memory(ow_config *config, size_t size) {
    void *memory = ow_arena_alloc(&config->arena, size);
    config->out_of_memory |= !memory;
    return memory;
}

ow_config *ow_config_new(int argc, char **argv) {
    return ow_config_new_with_file(argc, argv, (ow_str){0});
}

static ow_config *new_with_flags(int argc, char **argv) {
    ow_config *config = calloc(1, sizeof *config);
    if (!config)
        return NULL;
    ow_list_init(&config->entries);
    ow_list_init(&config->settings);
    ow_config_load_flags(config, argc, argv);
    return config;
}

ow_config *ow_config_new_with_file(int argc, char **argv, ow_str file) {
    ow_config *config = new_with_flags(argc, argv);
    if (config) {
        ow_config_load_environment(config);
        ow_config_load_file(config, file);
    }
    return config;
}

ow_config *ow_config_new_for_test(void) {
    ow_config *config = new_with_flags(0, NULL);
    if (config)
        config->for_test = true;
    return config;
}

bool ow_config_is_for_test(const ow_config *config) {
    return config->for_test;
}

void ow_config_free(ow_config *config) {
    if (!config)
        return;
    ow_buf_free(&config->errors);
    ow_arena_release(&config->arena);
    free(config);
}

void ow_config_add_entry(ow_config *config, ow_config_entry entry) {
    ow_config_entry *copy = allocate_memory(config, sizeof *copy);
    if (!copy)
        return;
    *copy = entry;
    ow_list_push_back(&config->entries, &copy->link);
}

void ow_config_set_default(ow_config *config, const char *name, const char *value) {
    if (!name)
        ow_config_add_error(config, NULL, "a default was given for a setting whose name is NULL");
    else if (value)
        ow_config_add_entry(
            config, (ow_config_entry){.source = OW_FROM_PROGRAM,
                                      .name = ow_config_copy_string(config, ow_str_of(name)),
                                      .value = ow_config_copy_string(config, ow_str_of(value))});
}

bool ow_config_names_equal(ow_str a, ow_str b, ow_config_source source) {
    if (a.len != b.len)
        return false;
    for (size_t i = 0; i < a.len; i++)
        if (ow_config_normalize_char(a.data[i], source) !=
            ow_config_normalize_char(b.data[i], source))
            return false;
    return true;
}

ow_config_setting *ow_config_find_setting(ow_config *config, const char *name) {
    OW_LIST_FOR_EACH (link, &config->settings) {
        ow_config_setting *setting = OW_CONTAINER_OF(link, ow_config_setting, link);
        if (ow_config_names_equal(ow_str_of(setting->name), ow_str_of(name), OW_FROM_PROGRAM))
            return setting;
    }
    return NULL;
}

static ow_config_setting *add_setting(ow_config *config, const char *name, const char *default_text,
                                      const char *help) {
    ow_config_setting *setting = allocate_memory(config, sizeof *setting);
    if (!setting)
        return NULL;
    *setting = (ow_config_setting){
        .name = ow_config_copy_string(config, ow_str_of(name)),
        .help = help ? ow_config_copy_string(config, ow_str_of(help)) : "",
        .default_text =
            default_text ? ow_config_copy_string(config, ow_str_of(default_text)) : NULL,
    };
    ow_list_push_back(&config->settings, &setting->link);
    return setting;
}

/* A repeated flag or default overrides on purpose. A key repeated in the file is an oversight. */
static void choose_entry(ow_config *config, ow_config_setting *setting) {
    const ow_config_entry *in_file = NULL;
    OW_LIST_FOR_EACH (link, &config->entries) {
        ow_config_entry *entry = OW_CONTAINER_OF(link, ow_config_entry, link);
        if (!ow_config_names_equal(ow_str_of(entry->name), ow_str_of(setting->name), entry->source))
            continue;
        if (entry->source == OW_FROM_PROGRAM)
            setting->default_text = entry->value;
        else if (entry->source == OW_FROM_FILE && !in_file)
            in_file = entry;
        else if (entry->source == OW_FROM_FILE && !entry->is_declared)
            ow_config_add_error(config, NULL, "%s: already set on line %u; keep one of the two",
                                ow_config_format_location(config, entry), in_file->line);
        if (!setting->effective_entry || entry->source >= setting->effective_entry->source)
            setting->effective_entry = entry;
        entry->is_declared = true;
    }
}

const char *ow_config_declare_setting(ow_config *config, const char *name, const char *default_text,
                                      const char *help) {
    if (!name) {
        ow_config_add_error(config, NULL, "a setting was declared whose name is NULL");
        return NULL;
    }
    ow_config_setting *setting = ow_config_find_setting(config, name);
    if (!setting)
        setting = add_setting(config, name, default_text, help);
    if (!setting)
        return NULL;
    choose_entry(config, setting);
    if (setting->effective_entry && !setting->effective_entry->value)
        ow_config_add_error(config, name, "needs a value, as in --%s=VALUE", name);
    return setting->effective_entry ? setting->effective_entry->value : NULL;
}
