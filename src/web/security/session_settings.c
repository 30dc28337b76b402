/* Enabling sessions and reading their settings. */
#include "web/security/session_settings.h"

#include "web/routing/service.h"

#include <outwait/session.h>

#include <inttypes.h>
#include <unistd.h>

enum { MIN_KEY_LENGTH = 32, MAX_KEYS = 8, DEFAULT_LIFETIME_MS = 14 * 24 * 60 * 60 * 1000 };

static ow_secrets read_keys(ow_config *config) {
    static const char name[] = "session.keys";
    static const char help[] = "Session keys: the first encrypts, and all decrypt";
    uint64_t bits[2];
    if (ow_config_is_for_test(config) && !*ow_config_get_required(config, name, help) &&
        getentropy(bits, sizeof bits) == 0)
        ow_config_set_default(config, name,
                              ow_format("%016" PRIx64 "%016" PRIx64, bits[0], bits[1]));
    return ow_secrets_read(config, name, MIN_KEY_LENGTH, help);
}

void ow_app_sessions(ow_app *app) {
    ow_web_service *web_service = ow_app_get_web_service(app, __func__);
    ow_session_settings *sessions =
        web_service && !web_service->sessions ? ow_alloc(1, sizeof *sessions) : NULL;
    if (!sessions)
        return;
    ow_config *config = web_service->config;
    sessions->keys = read_keys(config);
    if (sessions->keys.count > MAX_KEYS)
        ow_config_add_error(config, "session.keys", "must hold at most %d keys", MAX_KEYS);
    sessions->cookie = ow_config_get_string(config, "session.cookie", "session",
                                            "Session cookie name; prefixed with __Host- over TLS");
    if (!ow_is_token(ow_str_of(sessions->cookie)))
        ow_config_add_error(config, "session.cookie",
                            "must be a valid cookie name, such as shop_session");
    sessions->host_cookie = ow_format("__Host-%s", sessions->cookie);
    sessions->lifetime_ms = ow_config_get_ms(config, "session.lifetime_ms", DEFAULT_LIFETIME_MS,
                                             "Lifetime of a session, from its creation");
    if (sessions->lifetime_ms <= 0)
        ow_config_add_error(config, "session.lifetime_ms",
                            "must be greater than 0, and cannot be off");
    web_service->sessions = sessions;
}
