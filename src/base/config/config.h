/* Settings, from flags, the environment, an INI file and defaults, in that order of precedence.
 *
 * A setting is named "section.key". Reading one declares it, for --help and for the check that
 * nothing unknown was given. A bad value is recorded as an error, with its source location, and the
 * read returns the fallback; ow_config_finish reports them all. One thread only. */
#pragma once

#include "base/common.h"

#include <stdio.h>

typedef struct ow_config ow_config;

/* NULL only for lack of memory. */
ow_config *ow_config_new(int argc, char **argv);
void ow_config_free(ow_config *config);

/* As ow_config_new, with `file` as the file's content. A NUL must follow `file`. */
ow_config *ow_config_new_with_file(int argc, char **argv, ow_str file);

/* With no flags, environment or file, so that a test cannot reach the services that they
 * configure. */
ow_config *ow_config_new_for_test(void);
bool ow_config_is_for_test(const ow_config *config);

/* The file's content, followed by a NUL; empty if there was none. */
ow_str ow_config_get_file_text(const ow_config *config);

/* Replaces the fallback that a later read gives. The strings are copied. */
void ow_config_set_default(ow_config *config, const char *name, const char *value);

/* Text lives as long as `config`, and is never NULL. A NULL `fallback` makes it required. */
const char *ow_config_get_string(ow_config *config, const char *name, const char *fallback,
                                 const char *help);

/* A required string; "" if it is missing, in which case the caller reports the error. */
const char *ow_config_get_required(ow_config *config, const char *name, const char *help);

int64_t ow_config_get_int(ow_config *config, const char *name, int64_t fallback, int64_t min,
                          int64_t max, const char *help);

/* Bytes, written plain or with K, M or G (also KB, KiB and so on), each a power of 1024. */
size_t ow_config_get_size(ow_config *config, const char *name, size_t fallback, size_t min,
                          const char *help);

/* Milliseconds, written plain or with ms, s, m, h or d; or `off`, which gives OW_NO_TIMEOUT. */
int64_t ow_config_get_ms(ow_config *config, const char *name, int64_t fallback, const char *help);

/* `on` or `off`, in any spelling that ow_str_to_bool knows. */
bool ow_config_get_bool(ow_config *config, const char *name, bool fallback, const char *help);

/* The index in `choices`, which ends with NULL. */
int ow_config_get_choice(ow_config *config, const char *name, int fallback,
                         const char *const *choices, const char *help);

/* Records an error for the setting `name`, unless it has one already. The message starts with the
 * value's source location ("outwait.ini:7: "). A NULL `name` is for a programming error, such as an
 * invalid route. */
OW_PRINTF(3, 4) void ow_config_add_error(ow_config *config, const char *name, const char *format,
                                         ...);

typedef enum ow_config_result {
    OW_CONFIG_OK,
    OW_CONFIG_HELP_PRINTED,
    OW_CONFIG_INVALID
} ow_config_result;

/* Once every setting has been read: prints the help to `out` if it was asked for, or else each
 * error and unknown setting to `err`. */
ow_config_result ow_config_finish(ow_config *config, FILE *out, FILE *err);
