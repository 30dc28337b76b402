/* The application's credentials, kept up to date with their files. */
#pragma once

#include "net/tls/credential.h"
#include "runtime/component.h"

/* Call before the components are configured. */
void ow_certificate_reloader_declare(ow_components *app);

/* Loads a credential that lives as long as `app`; or returns NULL, after recording a configuration
 * error for `setting`. Call before the loops run. */
ow_credential *ow_certificate_reloader_add(ow_components *app, const char *setting,
                                           const char *file, const char *key_file);
