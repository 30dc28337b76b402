/* Loading the system's CA certificates. */
/* wrap: SSL_CTX_new */
#include "base/check.h"
#include "net/tls/client_context.h"
#include "net/tls/session.h"

#include <openssl/ssl.h>
#include <sched.h>
#include <sys/resource.h>

static bool fail_context_allocation;

SSL_CTX *__real_SSL_CTX_new(const SSL_METHOD *method);

SSL_CTX *__wrap_SSL_CTX_new(const SSL_METHOD *method) {
    return fail_context_allocation ? NULL : __real_SSL_CTX_new(method);
}

static SSL *create_session_when_loaded(ow_tls_client_context *context) {
    while (!ow_tls_client_context_ensure_loaded(context))
        sched_yield();
    return ow_tls_client_context_new_session(context, 0, "service.test",
                                             (ow_tls_client_options){0});
}

static void a_failed_load_is_retried(void **) {
    const char *reason = NULL;
    ow_tls_client_context *context = ow_tls_client_context_new("", &reason);
    fail_context_allocation = true;
    assert_null(create_session_when_loaded(context));
    fail_context_allocation = false;
    SSL *session = create_session_when_loaded(context);
    assert_non_null(session);
    ow_tls_close(session, false);
    ow_tls_client_context_free(context);
}

static void descriptor_exhaustion_is_not_treated_as_an_empty_ca_store(void **) {
    const char *reason = NULL;
    ow_tls_client_context *context = ow_tls_client_context_new("", &reason);
    struct rlimit original_limit;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &original_limit), 0);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, original_limit.rlim_max}), 0);
    SSL *session = create_session_when_loaded(context);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &original_limit), 0);
    assert_null(session);
    session = create_session_when_loaded(context);
    assert_non_null(session);
    ow_tls_close(session, false);
    ow_tls_client_context_free(context);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_failed_load_is_retried),
        cmocka_unit_test(descriptor_exhaustion_is_not_treated_as_an_empty_ca_store),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
