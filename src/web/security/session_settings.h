/* The settings of sessions. They are read in `main`, and never change. */
#pragma once

#include "web/security/secrets.h"

typedef struct ow_session_settings {
    ow_secrets keys;
    const char *cookie, *host_cookie; /* the cookie's name without and with TLS */
    int64_t lifetime_ms;
} ow_session_settings;

/* A Cookie header's value, in the current scope, with a new session of `user` under both names. */
const char *ow_session_make_cookie(const ow_session_settings *sessions, const char *user);
