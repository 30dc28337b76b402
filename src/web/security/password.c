/* Password hashes. A job works on the scope's copies, since it may outlast a cancelled caller. */
#include "async/scope.h"

#include <outwait/blocking.h>
#include <outwait/password.h>

#include <crypt.h>
#include <openssl/crypto.h>
#include <string.h>

typedef struct {
    const char *password;
    const char *stored_hash; /* gives the method and the salt; "" for a new hash */
    char computed_hash[CRYPT_OUTPUT_SIZE];
} hash_job;

/* If `stored_hash` is malformed, a new hash is computed: it takes as long, and does not match. */
static ow_status hash_password(void *arg) {
    hash_job *self = arg;
    struct crypt_data work = {0};
    char salt[CRYPT_GENSALT_OUTPUT_SIZE];
    const char *result = NULL;
    if (self->stored_hash[0] ==
        '$') /* without it the method is DES, which reads eight characters */
        result = crypt_rn(self->password, self->stored_hash, &work, sizeof work);
    if (!result && crypt_gensalt_rn(NULL, 0, NULL, 0, salt, sizeof salt))
        result = crypt_rn(self->password, salt, &work, sizeof work);
    if (!result)
        return ow_fail(OW_FAILED, "libcrypt cannot hash the password");
    memcpy(self->computed_hash, result, strlen(result) + 1);
    return OW_OK;
}

static ow_status run_hash_job(hash_job *job, const char *password, const char *stored_hash) {
    *job = (hash_job){ow_format("%s", password), ow_format("%s", stored_hash)};
    if (!job->password || !job->stored_hash)
        return ow_current.scope ? ow_cancelled() : OW_MISUSE;
    if (ow_current.job)
        return hash_password(job);
    return ow_await_into(ow_blocking(hash_password, job), job);
}

static bool can_hash(const char *password) {
    return password && *password && strlen(password) < CRYPT_MAX_PASSPHRASE_SIZE;
}

ow_status ow_password_hash(const char *password, const char **hash) {
    *hash = NULL;
    if (!can_hash(password))
        return ow_fail(OW_BAD_INPUT, "a password must have 1 to %d bytes",
                       CRYPT_MAX_PASSPHRASE_SIZE - 1);
    hash_job job;
    OW_TRY(run_hash_job(&job, password, ""));
    *hash = ow_format("%s", job.computed_hash);
    return *hash ? OW_OK : OW_NO_MEMORY;
}

ow_status ow_password_check(const char *password, const char *hash, bool *right) {
    *right = false;
    if (!can_hash(password))
        return OW_OK;
    hash_job job;
    OW_TRY(run_hash_job(&job, password, hash ? hash : ""));
    size_t length = strlen(job.computed_hash);
    *right = length == strlen(job.stored_hash) &&
             CRYPTO_memcmp(job.computed_hash, job.stored_hash, length) == 0;
    return OW_OK;
}
