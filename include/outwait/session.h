/* Cookies, sessions, and the built-in authorization filters.
 *
 * Call the functions that take a request from its hooks or from any kind of action. A change is a
 * response header: it must be made before the response is sent, and is discarded with it if the
 * request fails. A function that returns an error has also failed the request, so its result needs
 * no check. */
#ifndef OUTWAIT_SESSION_H
#define OUTWAIT_SESSION_H

#include <outwait/route.h>

/* The maximum size of a cookie with its attributes, in bytes. Browsers silently drop a larger
 * one. */
#define OW_COOKIE_MAX_SIZE 4096

typedef enum ow_same_site { OW_SAME_SITE_LAX, OW_SAME_SITE_STRICT, OW_SAME_SITE_NONE } ow_same_site;

typedef struct ow_cookie_options {
    int64_t max_age_ms; /* by default the cookie lasts until the browser closes */
    const char *path;   /* "/" by default */
    const char *domain; /* host-only by default */
    ow_same_site same_site;
    bool for_scripts; /* omits HttpOnly */
    bool secure;      /* sets Secure even if the site is not known to use https */
} ow_cookie_options;

/* Sets a cookie, replacing the same cookie if this response already sets it. `value` is not
 * encoded: any of space " , ; \ or a byte outside printable ASCII fails the request with
 * OW_BAD_INPUT.
 *     ow_set_cookie(req, "theme", "dark", .max_age_ms = 3600 * 1000); */
#define ow_set_cookie(req, name, value, ...)                                                       \
    ow_set_cookie_with(req, name, value, &(ow_cookie_options){__VA_ARGS__})
OW_API ow_status ow_set_cookie_with(ow_request *req, const char *name, const char *value,
                                    const ow_cookie_options *options);

/* Deletes a cookie from the browser. Pass the path and domain that it was set with. */
#define ow_remove_cookie(req, name, ...)                                                           \
    ow_remove_cookie_with(req, name, &(ow_cookie_options){__VA_ARGS__})
OW_API ow_status ow_remove_cookie_with(ow_request *req, const char *name,
                                       const ow_cookie_options *options);

/* Enables sessions and reads their settings; "session.keys" is required. Call it in `main`. A
 * session is a JSON object in an encrypted cookie. A cookie that is tampered with, expired or
 * encrypted with an unknown key is treated as no session. */
OW_API void ow_app_sessions(ow_app *app);

/* Returns a copy of the session's value for `key`, or NULL. It lives as long as the request. */
OW_API ow_json *ow_session_get(ow_request *req, const char *key);

/* Stores a copy of `value`. If the session exceeds the cookie size, at about 2,900 bytes of JSON,
 * the request fails. */
OW_API ow_status ow_session_set(ow_request *req, const char *key, ow_json *value);

/* Remove one value, or all values. The user stays signed in. */
OW_API ow_status ow_session_remove(ow_request *req, const char *key);
OW_API ow_status ow_session_clear(ow_request *req);

/* Starts a new, empty session for `user`, which is any non-empty string. */
OW_API ow_status ow_sign_in(ow_request *req, const char *user);

/* Ends the session in this browser. A copy of the cookie remains valid until it expires. */
OW_API ow_status ow_sign_out(ow_request *req);

/* Returns the signed-in user, or NULL. It lives as long as the request. */
OW_API const char *ow_user(ow_request *req);

/* Returns a filter that admits only signed-in users, and enables sessions. A browser is redirected
 * to `sign_in_path`, with the requested local URL in the `return_to` query parameter. Other clients
 * get 401. Call it in `main`.
 *     ow_use(account, ow_require_sign_in(app, "/sign-in")); */
OW_API const ow_filter *ow_require_sign_in(ow_app *app, const char *sign_in_path);

/* Sets `*valid`, initially false, if `token` is valid. It runs like a hook, and may suspend. */
typedef ow_status ow_token_check(ow_request *req, const char *token, bool *valid, void *state);

/* Set either `setting` or `check`. */
typedef struct ow_bearer_options {
    const char *setting; /* declares a required setting that lists the tokens */
    ow_token_check *check;
    void *state; /* passed to `check` */
} ow_bearer_options;

/* Returns a filter that requires `Authorization: Bearer TOKEN`, and rejects other requests as RFC
 * 6750 specifies. Call it in `main`.
 *     ow_use(api, ow_require_bearer(app, .setting = "api.tokens")); */
#define ow_require_bearer(app, ...) ow_require_bearer_with(app, &(ow_bearer_options){__VA_ARGS__})
OW_API const ow_filter *ow_require_bearer_with(ow_app *app, const ow_bearer_options *options);

#endif
