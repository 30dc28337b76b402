/* Property lists. A request has few properties, so a linked list is fast enough. */
#include "web/pipeline/property_list.h"

#include "base/str.h"

bool ow_property_set(ow_property **list, ow_arena *arena, const char *name, ow_property_type type,
                     ow_property_value value) {
    size_t size = strlen(name) + 1;
    ow_property *property =
        ow_arena_alloc(arena, OW_MAX(offsetof(ow_property, name) + size, sizeof *property));
    if (!property)
        return false;
    *property = (ow_property){*list, value, type};
    memcpy(property->name, name, size);
    *list = property;
    return true;
}

const ow_property *ow_property_find(const ow_property *list, const char *name) {
    ow_str key = ow_str_of(name);
    while (list && !ow_str_equal_nocase(ow_str_of(list->name), key))
        list = list->next;
    return list;
}
