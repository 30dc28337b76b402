/* A request's session. It is decrypted on first use, and sealed into a header at each change.
 *
 * A snapshot never changes: a change makes a new one, and puts it in the request's items. So a
 * blocking action can read the snapshot that its filters loaded, even while the loop times out the
 * request. */
#include "base/utf8.h"
#include "base/wall_clock.h"
#include "format/json/tree.h"
#include "web/routing/service.h"
#include "web/security/cookie.h"
#include "web/security/session_seal.h"
#include "web/security/session_settings.h"

/* A neighbouring host can set cookies of the same name. Each costs a decryption for each key. */
enum { MAX_COOKIE_CANDIDATES = 4 };

static const char item_name[] = "outwait.session";

typedef struct {
    ow_json *user, *values; /* each may be NULL */
    int64_t expires_ms;     /* 0 if there is no session */
    const char *header;     /* the response's Set-Cookie value, or NULL */
} session_snapshot;

static const session_snapshot no_session;

static const ow_session_settings *get_settings(const ow_request *req) {
    return req->action->options.web_service->sessions;
}

/* With the prefix, a browser takes the cookie from no other host, and not over plain HTTP. */
static const char *get_cookie_name(const ow_request *req) {
    return ow_request_uses_tls(req) ? get_settings(req)->host_cookie : get_settings(req)->cookie;
}

static ow_status fail_no_memory(ow_request *req) {
    return ow_request_fail(req, OW_NO_MEMORY, "no memory for the session");
}

static ow_status cache_session(ow_request *req, session_snapshot session) {
    session.header = ow_cookie_find_pending(req, get_cookie_name(req));
    session_snapshot *copy = ow_arena_alloc(ow_request_get_arena(req), sizeof *copy);
    if (!copy || !ow_property_set(&req->items, ow_request_get_arena(req), item_name,
                                  OW_PROPERTY_DATA, (ow_property_value){.pointer = copy}))
        return fail_no_memory(req);
    *copy = session;
    return OW_OK;
}

static ow_status add_header_once(ow_request *req, const char *name, const char *value) {
    for (const ow_response_header *header = req->exchange.response.headers; header;
         header = header->next)
        if (!strcmp(header->entry.name.data, name) && !strcmp(header->entry.value.data, value))
            return OW_OK;
    return ow_add_header(req, name, value);
}

static ow_str serialize_session(const session_snapshot *session) {
    ow_json *root = ow_json_set(ow_json_object(), "user", session->user);
    return ow_json_write(ow_json_set(root, "values", session->values));
}

const char *ow_session_make_cookie(const ow_session_settings *sessions, const char *user) {
    ow_session_payload payload = {
        ow_wall_clock_now_ms() + sessions->lifetime_ms,
        serialize_session(&(session_snapshot){.user = ow_json_string(user)})};
    if (!payload.content.data)
        return NULL;
    ow_arena *arena = ow_current.scope->arena;
    ow_str key = sessions->keys.items[0];
    const char *plain = ow_session_seal(arena, key, ow_str_of(sessions->cookie), payload);
    const char *secure = ow_session_seal(arena, key, ow_str_of(sessions->host_cookie), payload);
    if (plain && secure)
        return ow_format("%s=%s; %s=%s", sessions->cookie, plain, sessions->host_cookie, secure);
    ow_fail_current_scope(OW_NO_MEMORY, "no memory for the session");
    return NULL;
}

static ow_status set_session_cookie(ow_request *req, session_snapshot *session) {
    ow_str content = serialize_session(session);
    OW_TRY(ow_current.scope->cancelled);
    int64_t now = ow_wall_clock_now_ms();
    if (!session->expires_ms)
        session->expires_ms = now + get_settings(req)->lifetime_ms;
    const char *name = get_cookie_name(req);
    const char *value =
        ow_session_seal(ow_request_get_arena(req), get_settings(req)->keys.items[0],
                        ow_str_of(name), (ow_session_payload){session->expires_ms, content});
    if (!value)
        return fail_no_memory(req);
    return ow_set_cookie(req, name, value, .max_age_ms = OW_MAX(session->expires_ms - now, 1));
}

static ow_status save_session(ow_request *req, session_snapshot session) {
    if (session.user || ow_json_count(session.values)) {
        OW_TRY(set_session_cookie(req, &session));
    } else {
        session = no_session;
        OW_TRY(ow_remove_cookie(req, get_cookie_name(req)));
    }
    OW_TRY(add_header_once(req, "Cache-Control", "no-store"));
    return cache_session(req, session);
}

/* OW_BAD_INPUT unless `cookie` is an unexpired session sealed with `key`. */
static ow_status unseal_with_key(ow_arena *arena, ow_str key, ow_entry cookie,
                                 session_snapshot *session) {
    ow_session_payload payload;
    OW_TRY(ow_session_unseal(arena, key, cookie.name, cookie.value, &payload));
    if (payload.expires_ms <= ow_wall_clock_now_ms())
        return OW_BAD_INPUT;
    ow_json *root = NULL;
    OW_TRY(ow_json_read(arena, payload.content, &root, &(ow_json_error){0}));
    *session = (session_snapshot){ow_json_get(root, "user"), ow_json_get(root, "values"),
                                  payload.expires_ms};
    return OW_OK;
}

/* Leaves `*session` unchanged if the request has no valid session cookie. */
static ow_status open_cookie(ow_request *req, session_snapshot *session, bool *used_old_key) {
    ow_secrets keys = get_settings(req)->keys;
    ow_str name = ow_str_of(get_cookie_name(req));
    ow_entries cookies = ow_all_cookies(req);
    for (size_t i = 0, attempt_count = 0;
         i < cookies.count && attempt_count < MAX_COOKIE_CANDIDATES; i++) {
        ow_entry cookie = cookies.items[i];
        if (!ow_str_equal(cookie.name, name) || cookie.value.len > OW_COOKIE_MAX_SIZE)
            continue;
        attempt_count++;
        for (size_t k = 0; k < keys.count; k++) {
            ow_status status =
                unseal_with_key(ow_request_get_arena(req), keys.items[k], cookie, session);
            if (status == OW_BAD_INPUT)
                continue;
            *used_old_key = k > 0;
            return status == OW_OK ? OW_OK : fail_no_memory(req);
        }
    }
    return OW_OK;
}

static ow_status check_session_access(ow_request *req, const char *caller) {
    if (!ow_request_is_on_owner_thread(req) || !ow_current.scope)
        return ow_fail_current_scope(OW_MISUSE, "%s needs the request's own thread", caller);
    if (!get_settings(req))
        return ow_fail_current_scope(OW_MISUSE, "%s needs ow_app_sessions to be called in main",
                                     caller);
    return OW_OK;
}

/* A failure drops the response's headers, and with them the changes: a snapshot is valid only while
 * its `header` is in the response. */
static ow_status load_session(ow_request *req, const char *caller, session_snapshot *session) {
    *session = no_session;
    OW_TRY(check_session_access(req, caller));
    bool can_send = req->pipeline.step < OW_STEP_AFTER_RESULT && !ow_request_check_can_respond(req);
    if (can_send)
        OW_TRY(add_header_once(req, "Vary", "Cookie"));
    const ow_property *item = ow_property_find(req->items, item_name);
    const session_snapshot *latest = item ? item->value.pointer : NULL;
    if (latest && latest->header == ow_cookie_find_pending(req, get_cookie_name(req))) {
        *session = *latest;
        return OW_OK;
    }
    bool used_old_key = false;
    OW_TRY(open_cookie(req, session, &used_old_key));
    return used_old_key && can_send ? save_session(req, *session) : cache_session(req, *session);
}

static ow_status copy_value(ow_request *req, ow_json **value) {
    ow_status status = *value ? ow_json_deep_copy(ow_request_get_arena(req), value) : OW_OK;
    if (status == OW_MISUSE)
        return ow_request_report_misuse(req, "a session value is cyclic or deeper than %d levels",
                                        OW_JSON_MAX_DEPTH);
    return status == OW_OK ? OW_OK : fail_no_memory(req);
}

ow_json *ow_session_get(ow_request *req, const char *key) {
    session_snapshot session;
    if (load_session(req, __func__, &session) != OW_OK)
        return NULL;
    ow_json *value = ow_json_get(session.values, key);
    return copy_value(req, &value) == OW_OK ? value : NULL;
}

const char *ow_user(ow_request *req) {
    session_snapshot session;
    return load_session(req, __func__, &session) == OW_OK ? ow_json_to_string(session.user) : NULL;
}

/* A new object of the members of `values` but `key`, and then `key` if it has a `value`. */
static ow_json *copy_with_member(const ow_json *values, const char *key, ow_json *value) {
    ow_json *object = ow_json_object();
    for (size_t i = 0; i < ow_json_count(values); i++)
        if (strcmp(ow_json_key_at(values, i).data, key) != 0)
            ow_json_set(object, ow_json_key_at(values, i).data, ow_json_at(values, i));
    return value ? ow_json_set(object, key, value) : object;
}

static ow_status update_session(ow_request *req, const char *caller, const char *key,
                                ow_json *value) {
    session_snapshot session;
    OW_TRY(load_session(req, caller, &session));
    OW_TRY(ow_request_check_can_respond(req));
    if (!key)
        return ow_request_fail(req, OW_MISUSE, "a session's key is NULL");
    if (!value && !ow_json_get(session.values, key))
        return OW_OK;
    session.values = copy_with_member(session.values, key, value);
    OW_TRY(ow_current.scope->cancelled);
    OW_TRY(copy_value(req, &session.values));
    return save_session(req, session);
}

ow_status ow_session_set(ow_request *req, const char *key, ow_json *value) {
    return update_session(req, __func__, key, value);
}

ow_status ow_session_remove(ow_request *req, const char *key) {
    return update_session(req, __func__, key, NULL);
}

ow_status ow_session_clear(ow_request *req) {
    session_snapshot session;
    OW_TRY(load_session(req, __func__, &session));
    OW_TRY(ow_request_check_can_respond(req));
    if (!ow_json_count(session.values))
        return OW_OK;
    session.values = NULL;
    return save_session(req, session);
}

ow_status ow_sign_in(ow_request *req, const char *user) {
    OW_TRY(check_session_access(req, __func__));
    OW_TRY(ow_request_check_can_respond(req));
    /* JSON would turn bad bytes into U+FFFD, and so two users into one. */
    if (!user || !*user || !ow_str_is_utf8(ow_str_of(user)))
        return ow_request_fail(req, OW_BAD_INPUT, "ow_sign_in needs a user's name, in UTF-8");
    session_snapshot session = {
        ow_json_new_text(ow_request_get_arena(req), OW_JSON_STRING, ow_str_of(user))};
    return session.user ? save_session(req, session) : fail_no_memory(req);
}

ow_status ow_sign_out(ow_request *req) {
    OW_TRY(check_session_access(req, __func__));
    return save_session(req, no_session);
}
