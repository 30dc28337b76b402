/* Private declarations of the configuration module.
 *
 * The sources are read into untyped entries. Each read declares a setting and marks the entries
 * that name it, so those left unmarked at the end are unknown. Everything lives in one arena. A
 * failed allocation sets `out_of_memory`, after which results need only be safe. */
#pragma once

#include "base/buf.h"
#include "base/config/config.h"
#include "base/list.h"

#define OW_CONFIG_ENV_PREFIX "OUTWAIT_"
#define OW_CONFIG_FILE "outwait.ini"

/* In rising order of precedence. */
typedef enum ow_config_source {
    OW_FROM_PROGRAM,
    OW_FROM_FILE,
    OW_FROM_ENVIRONMENT,
    OW_FROM_FLAG,
} ow_config_source;

/* A value as it was given. */
typedef struct ow_config_entry {
    ow_list link;
    ow_config_source source;
    unsigned line;     /* in the file */
    const char *name;  /* as spelled, without `--` or OW_CONFIG_ENV_PREFIX */
    const char *value; /* NULL for a flag that lacks one */
    bool is_declared;
} ow_config_entry;

typedef struct ow_config_setting {
    ow_list link;
    const char *name, *help;
    const char *default_text;               /* NULL if it is required */
    const ow_config_entry *effective_entry; /* highest precedence, or NULL */
    bool has_error;
} ow_config_setting;

struct ow_config {
    ow_arena arena;
    ow_list entries, settings;
    const char *program;
    const char *path; /* of the file; NULL until one is named or tried */
    const char *file_text;
    ow_buf errors; /* a line each, for the first OW_CONFIG_MAX_ERRORS */
    size_t error_count;
    bool for_test, help_requested, out_of_memory;
};

/* The wrong file can have an error on each of thousands of lines. */
enum { OW_CONFIG_MAX_ERRORS = 50 };

/* Strings in the arena. Each is "" for lack of memory. */
const char *ow_config_copy_string(ow_config *config, ow_str text);
const char *ow_config_finish_buf(ow_config *config, ow_buf *text); /* frees `text` */
OW_PRINTF(2, 3) const char *ow_config_format(ow_config *config, const char *format, ...);
const char *ow_config_quote(ow_config *config, const char *text); /* escaped, and truncated */
const char *ow_config_format_env_name(ow_config *config, const char *name);

/* A character of a name, as it is compared. The environment cannot tell `.` from `_`. */
static inline char ow_config_normalize_char(char c, ow_config_source source) {
    return (char)(c == '-' || (c == '.' && source == OW_FROM_ENVIRONMENT) ? '_' : ow_to_lower(c));
}

bool ow_config_names_equal(ow_str a, ow_str b, ow_config_source source);

/* The entry's strings must last as long as the arena. */
void ow_config_add_entry(ow_config *config, ow_config_entry entry);

/* The sources. The first two may set `path`, so the file comes last. */
void ow_config_load_flags(ow_config *config, int argc, char **argv);
void ow_config_load_environment(ow_config *config);
void ow_config_load_file(ow_config *config, ow_str override_text); /* unless its data is NULL */

/* NULL if no such setting has been read. */
ow_config_setting *ow_config_find_setting(ow_config *config, const char *name);

/* Declares a setting, and returns the value that it was given, or NULL. */
const char *ow_config_declare_setting(ow_config *config, const char *name, const char *default_text,
                                      const char *help);

/* Where an entry came from and what it sets, as a message starts: "outwait.ini:7: server.port". */
const char *ow_config_format_location(ow_config *config, const ow_config_entry *entry);

/* The name of the setting that an unknown entry was probably meant for, or NULL. */
const char *ow_config_suggest_name(ow_config *config, const ow_config_entry *entry);

void ow_config_print_help(ow_config *config, FILE *out);
