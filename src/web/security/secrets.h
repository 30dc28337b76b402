/* Settings that list secrets: the keys of sessions, and bearer tokens. */
#pragma once

#include "base/config/config.h"

typedef struct ow_secrets {
    const ow_str *items;
    size_t count;
} ow_secrets;

/* Declares a required setting that lists secrets, separated by commas or spaces. Its error message
 * explains how to generate a secret, and never includes one. */
ow_secrets ow_secrets_read(ow_config *config, const char *name, size_t min_length,
                           const char *help);
