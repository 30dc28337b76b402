/* The built-in filter for bearer tokens (RFC 6750). */
#include "web/pipeline/request.h"
#include "web/routing/service.h"
#include "web/security/secrets.h"

#include <openssl/crypto.h>
#include <openssl/sha.h>
#include <outwait/session.h>

enum { MIN_TOKEN_LENGTH = 16 };

typedef uint8_t digest[SHA256_DIGEST_LENGTH];

typedef struct {
    size_t count;
    digest digests[];
} token_list;

typedef struct {
    ow_filter filter;
    ow_token_check *check;
    void *state;
} bearer_filter;

/* RFC 6750's b64token. */
static bool is_well_formed(ow_str token) {
    while (token.len && token.data[token.len - 1] == '=')
        token.len--;
    for (size_t i = 0; i < token.len; i++)
        if (!ow_is_alnum(token.data[i]) && !ow_is_one_of(token.data[i], "-._~+/"))
            return false;
    return token.len > 0;
}

static ow_status hash_token(ow_str token, digest out) {
    return SHA256((const uint8_t *)token.data, token.len, out) ? OW_OK : OW_NO_MEMORY;
}

/* All digests are compared in full, so timing reveals nothing about any token or its length. */
static ow_status check_token_list(ow_request *, const char *token, bool *valid, void *state) {
    const token_list *list = state;
    digest token_digest;
    OW_TRY(hash_token(ow_str_of(token), token_digest));
    for (size_t i = 0; i < list->count; i++)
        *valid |= CRYPTO_memcmp(token_digest, list->digests[i], sizeof token_digest) == 0;
    return OW_OK;
}

static ow_status send_challenge(ow_request *req, int code, const char *header,
                                const char *message) {
    OW_TRY(ow_add_header(req, "WWW-Authenticate", header));
    return ow_reject(req, code, "%s", message);
}

static bool has_one_authorization(const ow_request *req) {
    ow_entries headers = ow_all_headers(req);
    size_t count = 0;
    for (size_t i = 0; i < headers.count; i++)
        count += ow_str_equal_nocase(headers.items[i].name, OW_STR("Authorization"));
    return count == 1;
}

static ow_status authorize_request(ow_request *req, void *state) {
    const bearer_filter *self = state;
    const char *header = ow_header(req, "Authorization");
    ow_str token = ow_str_or_empty(header);
    if (!ow_str_equal_nocase(ow_str_cut(&token, ' '), OW_STR("Bearer")))
        return send_challenge(req, 401, "Bearer", "this needs a bearer token");
    token = ow_str_trim(token);
    if (!is_well_formed(token) || !has_one_authorization(req))
        return send_challenge(req, 400, "Bearer error=\"invalid_request\"",
                              "there must be one Authorization header, with Bearer and one token");
    bool valid = false;
    OW_TRY(self->check(req, token.data, &valid, self->state));
    return valid ? OW_OK
                 : send_challenge(req, 401, "Bearer error=\"invalid_token\"",
                                  "the token is not valid");
}

static token_list *read_tokens(ow_config *config, const char *setting) {
    ow_secrets tokens =
        ow_secrets_read(config, setting, MIN_TOKEN_LENGTH, "Comma-separated bearer tokens");
    token_list *list = ow_alloc(1, sizeof *list + tokens.count * sizeof(digest));
    for (size_t i = 0; list && i < tokens.count; i++)
        if (!is_well_formed(tokens.items[i]) ||
            hash_token(tokens.items[i], list->digests[list->count++]))
            ow_config_add_error(
                config, setting,
                "a token must consist of letters, digits and -._~+/, then optional = padding");
    return list;
}

const ow_filter *ow_require_bearer_with(ow_app *app, const ow_bearer_options *options) {
    ow_web_service *web_service = ow_app_get_web_service(app, "ow_require_bearer");
    bearer_filter *self = web_service ? ow_alloc(1, sizeof *self) : NULL;
    if (!self)
        return NULL;
    self->filter = (ow_filter){.authorize = authorize_request, .state = self};
    if (!options || !options->setting == !options->check) {
        ow_config_add_error(web_service->config, NULL,
                            "ow_require_bearer needs one of .setting and .check");
    } else {
        self->check = options->setting ? check_token_list : options->check;
        self->state =
            options->setting ? read_tokens(web_service->config, options->setting) : options->state;
    }
    return &self->filter;
}
