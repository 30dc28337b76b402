/* The list of an application's components, in the order of their declaration. */
#include "runtime/component.h"

#include "base/buf.h"

void *ow_components_check_allocation(ow_components *components, const void *memory) {
    if (!memory)
        ow_config_add_error(components->config, NULL, "%s", ow_status_message(OW_NO_MEMORY));
    return (void *)memory;
}

bool ow_components_check_name(ow_components *components, const char *section, const char *name) {
    size_t len = 0;
    while (name && (ow_is_alnum(name[len]) || ow_is_one_of(name[len], "-_")))
        len++;
    if (len && !name[len])
        return true;
    ow_config_add_error(components->config, NULL,
                        "%s \"%s\": the name must consist of letters, digits, - and _", section,
                        name ? name : "");
    return false;
}

const char *ow_components_join_names(ow_components *components, const char *section,
                                     const char *key) {
    ow_buf name = {0};
    ow_buf_printf(&name, "%s.%s", section, key);
    const char *text =
        ow_components_check_allocation(components, ow_buf_finish(&name, components->arena).data);
    return text ? text : key;
}

const char *ow_component_get_section(const ow_component *component) {
    return ow_components_join_names(component->app, component->kind->section, component->name);
}

const char *ow_component_get_setting_name(const ow_component *component, const char *key) {
    return ow_components_join_names(component->app, ow_component_get_section(component), key);
}

void *ow_components_add(ow_components *components, const ow_component_kind *kind, const char *name,
                        size_t size) {
    if (!ow_components_check_name(components, kind->section, name))
        return NULL;
    ow_component **link = &components->first;
    for (; *link; link = &(*link)->next)
        if ((*link)->kind == kind && strcmp((*link)->name, name) == 0)
            return *link;
    const char *copy = ow_arena_copy(components->arena, ow_str_of(name));
    *link = ow_components_check_allocation(
        components, copy ? ow_arena_alloc_aligned(components->arena, size) : NULL);
    if (*link)
        **link = (ow_component){.kind = kind, .name = copy, .app = components};
    return *link;
}

bool ow_check_called_from_main(const ow_scope *main_scope, const char *caller) {
    if (ow_current.scope != main_scope)
        ow_fail_current_scope(OW_MISUSE, "%s belongs in main, between ow_app_new and ow_app_run",
                              caller);
    return ow_current.scope == main_scope;
}

void *ow_app_add_component(ow_app *app, const ow_component_kind *kind, const char *name,
                           size_t size, const char *caller) {
    ow_app_base *base = (ow_app_base *)app;
    if (!base || !ow_check_called_from_main(&base->scope, caller))
        return NULL;
    return ow_components_add(&base->components, kind, name, size);
}

void ow_components_configure(ow_components *components, size_t loop_count) {
    components->loop_count = loop_count;
    for (ow_component *each = components->first; each; each = each->next)
        if (each->kind->configure)
            each->kind->configure(each);
}

bool ow_components_init_loop(ow_components *components) {
    bool succeeded = true;
    for (ow_component *each = components->first; each; each = each->next)
        if (each->kind->init_loop && !each->kind->init_loop(each))
            succeeded = false;
    return succeeded;
}

void ow_components_close_loop(ow_components *components) {
    for (ow_component *each = components->first; each; each = each->next)
        if (each->kind->close_loop)
            each->kind->close_loop(each);
}

void ow_components_free(ow_components *components) {
    for (ow_component *each = components->first; each; each = each->next)
        if (each->kind->free)
            each->kind->free(each);
}
