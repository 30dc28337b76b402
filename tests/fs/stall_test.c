/* Operations that must complete while the disk is stalled. */
#include "fs/stall_fixture.h"

#include "net/dns/resolver.h"

#include <stdlib.h>
#include <unistd.h>

static ow_upstream *service;

static void declare_service(ow_app *app) {
    service = ow_app_upstream(app, "users");
    ow_app_default(app, "upstream.users.url", "https://users.invalid/Users.svc");
}

static void on_resolved(void *address_count, const ow_dns_result *result) {
    *(size_t *)address_count = result->count;
    free(result->addresses);
}

/* A name in the hosts file goes through the same thread as any other, but needs no query. */
TASK_TEST(a_dns_lookup_completes_while_the_disk_is_stalled) {
    int port = 0;
    int server = bind_loopback(SOCK_DGRAM, &port);
    size_t address_count = SIZE_MAX;
    ow_future *queued_read = stall_disk();
    ow_dns_lookup *lookup = ow_dns_lookup_start(ow_format("127.0.0.1:%d", port), "localhost", 80,
                                                on_resolved, &address_count);
    for (int i = 0; i < 10000 && address_count == SIZE_MAX; i++)
        CHECK_OK(ow_sleep(1));
    if (address_count == SIZE_MAX)
        ow_dns_lookup_cancel(lookup);
    resume_disk(queued_read);
    close(server);
    CHECK(address_count > 0 && address_count != SIZE_MAX);
}

APP_TEST(a_large_soap_response_is_parsed_while_the_disk_is_stalled, declare_service) {
    ow_test_reply(service, "POST /", .soap = ow_format("<R><Text>%0200000d</Text></R>", 7));
    ow_future *queued_read = stall_disk();
    ow_status status = ow_await(ow_soap(service, "Get", NULL));
    size_t thread_count = ow_thread_pool_get_usage(&ow_current.loop->thread_pools->network).open;
    resume_disk(queued_read);
    CHECK_OK(status);
    CHECK_INT(thread_count, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_dns_lookup_completes_while_the_disk_is_stalled),
        cmocka_unit_test(a_large_soap_response_is_parsed_while_the_disk_is_stalled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
