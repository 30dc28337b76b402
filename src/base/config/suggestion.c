/* Finds the setting that an unknown name was meant for. */
#include "base/config/internal.h"

enum { MAX_NAME_LENGTH = 128, MAX_EDIT_DISTANCE = 2, NO_MATCH_DISTANCE = MAX_EDIT_DISTANCE + 1 };

/* Levenshtein's distance, a row at a time. A wrong separator costs nothing. */
static size_t compute_edit_distance(ow_str a, ow_str b) {
    if (a.len > MAX_NAME_LENGTH || b.len > MAX_NAME_LENGTH)
        return NO_MATCH_DISTANCE;
    size_t row[MAX_NAME_LENGTH + 1];
    for (size_t j = 0; j <= b.len; j++)
        row[j] = j;
    for (size_t i = 0; i < a.len; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 0; j < b.len; j++) {
            size_t replace = diagonal + (ow_config_normalize_char(a.data[i], OW_FROM_ENVIRONMENT) !=
                                         ow_config_normalize_char(b.data[j], OW_FROM_ENVIRONMENT));
            size_t insert_or_delete = OW_MIN(row[j], row[j + 1]) + 1;
            diagonal = row[j + 1];
            row[j + 1] = OW_MIN(replace, insert_or_delete);
        }
    }
    return row[b.len];
}

/* Whether `name` is `suffix` with a section prefix. */
static bool is_nested(ow_str name, ow_str suffix) {
    if (name.len <= suffix.len)
        return false;
    size_t start = name.len - suffix.len;
    return name.data[start - 1] == '.' &&
           ow_config_names_equal(ow_str_skip(name, start), suffix, OW_FROM_ENVIRONMENT);
}

const char *ow_config_suggest_name(ow_config *config, const ow_config_entry *entry) {
    ow_str unknown = ow_str_of(entry->name);
    const char *best_name = NULL;
    size_t min_distance = NO_MATCH_DISTANCE;
    OW_LIST_FOR_EACH (link, &config->settings) {
        ow_str name = ow_str_of(OW_CONTAINER_OF(link, ow_config_setting, link)->name);
        bool is_wrong_section = is_nested(name, unknown) || is_nested(unknown, name);
        size_t distance =
            is_wrong_section ? MAX_EDIT_DISTANCE : compute_edit_distance(name, unknown);
        if (distance < min_distance) {
            min_distance = distance;
            best_name = name.data;
        }
    }
    return best_name;
}
