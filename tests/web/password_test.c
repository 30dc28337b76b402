/* Hashing and checking passwords. */
#include "support/app_check.h"

#include <string.h>

static bool is_password_correct(const char *password, const char *hash) {
    bool is_correct = true;
    CHECK_OK(ow_password_check(password, hash, &is_correct));
    return is_correct;
}

static ow_status hash_and_check(ow_request *req) {
    const char *hash;
    bool is_correct;
    OW_TRY(ow_password_hash("tea", &hash));
    OW_TRY(ow_password_check("tea", hash, &is_correct));
    return ow_send_json(req, ow_json_bool(is_correct));
}

static void declare_routes(ow_app *app) {
    ow_route(app, "GET /blocking", hash_and_check, .blocking = true);
}

APP_TEST(a_hash_is_salted_and_matches_only_its_password, declare_routes) {
    const char *first, *second;
    CHECK_OK(ow_password_hash("green tea é", &first));
    CHECK_OK(ow_password_hash("green tea é", &second));
    CHECK(strcmp(first, second) != 0);
    CHECK(is_password_correct("green tea é", first));
    CHECK(!is_password_correct("green tea e", first));
    CHECK(!is_password_correct(NULL, first));
    CHECK(!is_password_correct("green tea é", ow_format("%.*s", (int)strlen(first) - 1, first)));
}

APP_TEST(a_bcrypt_hash_from_elsewhere_is_read, declare_routes) {
    CHECK(
        is_password_correct("U*U", "$2a$05$CCCCCCCCCCCCCCCCCCCCC.E5YPO9kmyuRGyh0XouQYb4YMJKvyOeW"));
}

APP_TEST(what_is_not_a_hash_matches_no_password, declare_routes) {
    const char *const stored[] = {NULL, "",           "!",        "*0",
                                  "$",  "$nonsense$", "password", "abJnggxhB/yWI" /* its DES */};
    for (size_t i = 0; i < sizeof stored / sizeof *stored; i++)
        CHECK(!is_password_correct("password", stored[i]));
}

APP_TEST(a_password_has_1_to_511_bytes, declare_routes) {
    const char *hash;
    CHECK_OK(ow_password_hash(ow_format("%0511d", 1), &hash));
    CHECK(!is_password_correct(ow_format("%0511d", 2), hash));
    CHECK(!is_password_correct(ow_format("%0511d0", 1), hash));
    CHECK_INT(ow_password_hash(ow_format("%0512d", 1), &hash), OW_BAD_INPUT);
    CHECK_INT(ow_password_hash("", &hash), OW_BAD_INPUT);
    CHECK_INT(ow_password_hash(NULL, &hash), OW_BAD_INPUT);
}

APP_TEST(a_blocking_action_may_hash, declare_routes) {
    CHECK_RESPONSE(await_response("/blocking"), 200, "true");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_hash_is_salted_and_matches_only_its_password),
        cmocka_unit_test(a_bcrypt_hash_from_elsewhere_is_read),
        cmocka_unit_test(what_is_not_a_hash_matches_no_password),
        cmocka_unit_test(a_password_has_1_to_511_bytes),
        cmocka_unit_test(a_blocking_action_may_hash),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
