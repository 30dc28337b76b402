"""DNS resolution, caching and address selection."""
import os
import resource
import threading
import time

from calls import SHORT_MS, ClientTest
from harness import wait_until
from upstream import build_response

NAME = "service.test"


class DnsTest(ClientTest):
    def start_named(self, upstream, addresses, max_ttl_ms=30_000, **service):
        self.dns = self.start_resolver({NAME: addresses})
        self.start(upstream.url(NAME),
                   {"dns.servers": self.dns.address, "dns.max_ttl_ms": max_ttl_ms}, **service)

    def start_ipv6_upstream(self, port=0):
        try:
            return self.start_upstream("::1", port)
        except OSError:
            self.skipTest("there is no IPv6 loopback")


class Addresses(DnsTest):
    def test_a_dns_response_is_cached_and_the_name_is_sent_as_the_host(self):
        service = self.start_upstream()
        service.script["/"] = build_response(b"", "200 OK", "Connection: close")
        self.start_named(service, ["127.0.0.1"])
        self.assert_works()
        self.dns.names.clear()
        for _ in range(3):
            self.assert_body(self.call(), b"")
        self.assertEqual(service.requests[0].headers["host"], f"{NAME}:{service.port}")

    def test_ipv6_works_by_address_and_by_name(self):
        service = self.start_ipv6_upstream()
        self.start_named(service, ["::1"])
        self.assert_works()
        self.assert_body(self.call(service.url() + "/a"), b"/a")
        self.assertEqual(service.requests[-1].headers["host"], f"[::1]:{service.port}")

    def test_a_name_in_the_hosts_file_needs_no_query(self):
        dns = self.start_resolver({})
        self.start(self.start_upstream().url("localhost"), {"dns.servers": dns.address})
        self.assert_works()
        self.assertEqual(dns.queries, [])

    def test_a_failed_lookup_fails_the_call_and_is_not_remembered(self):
        self.start_named(self.start_upstream(), [], limit=1)
        self.assert_failed(self.call(), "OW_DNS_FAILED", NAME)
        self.dns.names.clear()
        self.assert_failed(self.call(), "OW_DNS_FAILED", NAME)
        self.dns.names[NAME] = ["127.0.0.1"]
        self.dns.failing = True
        self.assert_failed(self.call(), "OW_DNS_FAILED", NAME)
        self.dns.failing = False
        self.assert_works()

    def test_a_lookup_with_no_free_descriptor_is_busy(self):
        self.start_named(self.start_upstream(), ["127.0.0.1"])
        pid = self.app.pid
        baseline = resource.prlimit(pid, resource.RLIMIT_NOFILE)
        taken = set(map(int, os.listdir(f"/proc/{pid}/fd")))
        for_the_request = min(set(range(len(taken) + 1)) - taken)
        resource.prlimit(pid, resource.RLIMIT_NOFILE, (for_the_request + 1, baseline[1]))
        result = self.call()
        resource.prlimit(pid, resource.RLIMIT_NOFILE, baseline)
        self.assert_failed(result, "OW_BUSY", "Too many open files")
        self.assert_works()

    def test_known_addresses_outlast_an_outage_of_dns(self):
        service = self.start_upstream()
        service.script["/"] = build_response(b"", "200 OK", "Connection: close")
        self.start_named(service, ["127.0.0.1"], max_ttl_ms=1)
        self.assert_body(self.call(), b"")
        self.dns.failing = True
        for _ in range(5):
            self.assert_body(self.call(), b"")
        self.dns.hold()
        for _ in range(5):
            self.assert_body(self.call(), b"")

    def test_cancelled_calls_leave_the_lookup_to_the_others(self):
        service = self.start_upstream()
        self.start_named(service, ["127.0.0.1"], limit=3)
        self.dns.hold()
        self.assert_failed(self.call(timeout_ms=SHORT_MS), "OW_TIMEOUT")
        survivor = self.begin_call("/survivor")
        for call in [self.begin_call(timeout_ms=SHORT_MS) for _ in range(8)]:
            self.assert_failed(call.result(), "OW_TIMEOUT")
        self.dns.release()
        self.assert_body(survivor.result(), b"/survivor")
        self.assert_capacity(service, 3)

    def test_stopping_does_not_wait_for_a_lookup(self):
        self.start_named(self.start_upstream(), ["127.0.0.1"])
        self.dns.hold()
        self.assert_failed(self.call(timeout_ms=SHORT_MS), "OW_TIMEOUT")
        self.app.stop()

    def test_an_address_that_refuses_is_skipped_even_by_a_post(self):
        dead, live = self.start_upstream_pair(start=False)
        self.start_named(live, [dead.host, live.host])
        self.assert_failed(self.call(), "OW_CONNECT_FAILED", "refused")
        live.start()
        self.assert_works(method="POST")

    def test_a_silent_address_is_skipped(self):
        silent, live = self.start_upstream_pair(start=False)
        silent.fill_accept_queue()
        live.start()
        self.start_named(live, [silent.host, live.host])
        self.assert_works()

    def test_a_silent_address_is_skipped_by_calls_shorter_than_the_connect_timeout(self):
        silent, live = self.start_upstream_pair(start=False)
        silent.fill_accept_queue()
        live.start()
        self.start_named(live, [silent.host, live.host])
        wait_until(lambda: self.call(timeout_ms=200).status == "OW_OK", "the other address")

    def test_a_busy_pool_follows_a_change_of_address_with_no_failure(self):
        old, new = self.start_upstream_pair()
        self.start_named(old, [old.host], limit=2)
        self.dns.ttl = 1
        moved = threading.Event()

        def keep_busy():
            for _ in range(100_000):
                if moved.is_set():
                    return
                self.assert_works()

        load = [self.threads.submit(keep_busy) for _ in range(4)]
        try:
            old.wait_for_request("/works", 10)
            self.dns.names[NAME] = [new.host]
            new.wait_for_request("/works")
            for peer in old.peers:
                self.assert_closed(peer)
        finally:
            moved.set()
        for each in load:
            each.result()

    def test_a_refused_connection_shortens_a_long_ttl(self):
        old, new = self.start_upstream_pair(start=False)
        new.start()
        self.start_named(old, [old.host], max_ttl_ms=300_000)
        self.assert_failed(self.call(), "OW_CONNECT_FAILED")
        self.dns.names[NAME] = [new.host]
        wait_until(lambda: self.call().status == "OW_OK", "the new address")


class Rotation(DnsTest):
    """With dns.max_ttl_ms=0 and one loop, each call starts a lookup unless one is running."""

    def setUp(self):
        super().setUp()
        self.first, self.second = self.start_upstream_pair()
        self.dns = self.start_resolver({NAME: [self.first.host]})
        self.start(self.first.url(NAME),
                   {"server.loops": 1, "dns.servers": self.dns.address, "dns.max_ttl_ms": 0})
        self.assert_works()

    def resolve_to(self, *addresses):
        """Makes calls until one more lookup has started, and responds to it with `addresses`."""
        self.dns.hold([4])
        wait_until(lambda: self.assert_works() or self.dns.has_held_query(), "an A query")
        self.dns.names[NAME] = addresses
        self.dns.release()

    def start_rotating(self):
        """Returns the one open connection, whose address the latest response omits."""
        self.resolve_to(self.second.host)
        self.assert_closed(self.first.peers[0])
        self.resolve_to(self.second.host)
        self.resolve_to(self.first.host)
        return self.second.peers[0]

    def test_a_connection_outlasts_the_rotation_of_its_address(self):
        self.start_rotating()
        for upstream in [self.second, self.first] * 3:
            self.resolve_to(upstream.host)
        self.assertEqual((len(self.first.peers), len(self.second.peers)), (1, 1))

    def test_a_connection_is_closed_once_the_rotation_stops(self):
        peer = self.start_rotating()
        for _ in range(3):
            self.assertFalse(peer.ended.is_set())
            self.resolve_to(self.first.host)
        self.assert_closed(peer)

    def test_a_move_closes_a_connection_that_an_earlier_rotation_retained(self):
        peer = self.start_rotating()
        for _ in range(3):
            self.resolve_to(self.second.host)
        self.resolve_to(self.first.host)
        self.assert_closed(peer)


class PartialResult(DnsTest):
    """The response to the AAAA query is late."""

    def start_caller(self, url, addresses, max_ttl_ms=30_000, **service):
        self.dns = self.start_resolver({NAME: addresses})
        self.dns.hold([6])
        self.start(url, {"server.loops": 1, "dns.servers": self.dns.address,
                         "dns.max_ttl_ms": max_ttl_ms}, **{"retries": 0, **service})

    def test_a_call_with_another_url_does_not_wait_for_the_late_response(self):
        dead, live = self.start_upstream_pair(start=False)
        live.start()
        self.start_caller(f"{dead.url(NAME)},{live.url()}", [dead.host], retries=1)
        for _ in range(2):  # one call to each URL
            self.assert_works(timeout_ms=1800)  # the wait would be 2 s
        self.assertTrue(self.dns.has_held_query())

    def test_the_only_address_has_no_connect_timeout(self):
        silent = self.start_upstream(start=False)
        silent.fill_accept_queue()
        self.start_caller(silent.url(NAME), [silent.host])
        self.assert_failed(self.call(timeout_ms=2300), "OW_TIMEOUT")

    def test_a_late_address_is_tried_when_the_preferred_address_is_not_the_first(self):
        dead, preferred = self.start_upstream_pair(start=False)
        preferred.script["/works"] = build_response(b"/works", "200 OK", "Connection: close")
        preferred.start()
        late = self.start_ipv6_upstream(dead.port)
        self.start_caller(dead.url(NAME), [dead.host, preferred.host], max_ttl_ms=0)
        self.assert_works()
        self.dns.release()
        preferred.close()
        self.dns.hold([6])
        self.dns.names[NAME].append(late.host)
        call = self.begin_call("/works")
        wait_until(self.dns.has_held_query, "an AAAA query")
        time.sleep(0.15)  # longer than the resolution delay, whose end is not observable
        self.dns.release()
        self.assert_body(call.result(), b"/works")

    def test_the_late_response_does_not_restore_a_shortened_ttl(self):
        old, new = self.start_upstream_pair(start=False)
        new.start()
        self.start_caller(old.url(NAME), [old.host])
        self.assert_failed(self.call(), "OW_CONNECT_FAILED")  # after 2 s, beyond the minimum TTL
        self.dns.names[NAME] = [new.host]
        self.dns.release()
        self.assert_works()


class SearchList(DnsTest):
    def assert_candidates(self, name, ndots, expected):
        """Only the last of the `expected` names has an address."""
        dns = self.start_resolver({expected[-1]: ["127.0.0.1"]})
        self.start(self.start_upstream().url(name), {"dns.servers": dns.address},
                   env={"LOCALDOMAIN": "a.test b.test", "RES_OPTIONS": f"ndots:{ndots}"})
        self.assert_works()
        self.assertEqual(list(dict.fromkeys(dns.queries)), expected)

    def test_a_name_with_ndots_dots_is_the_first_candidate(self):
        self.assert_candidates(NAME, 1, [NAME, NAME + ".a.test", NAME + ".b.test"])

    def test_a_name_with_fewer_dots_is_the_last_candidate(self):
        self.assert_candidates(NAME, 2, [NAME + ".a.test", NAME + ".b.test", NAME])

    def test_an_absolute_name_is_the_only_candidate(self):
        self.assert_candidates(NAME + ".", 5, [NAME])


class Ipv4Only(DnsTest):
    """The name has an address of one IP version, and the query for either version misbehaves."""
    version, other_version, other_address = 4, 6, "::1"

    def start_service(self):
        return self.start_upstream()

    def setUp(self):
        super().setUp()
        self.service = self.start_service()
        self.service.script["/works"] = build_response(b"/works", "200 OK", "Connection: close")
        self.dns = self.start_resolver({NAME: [self.service.host]})
        self.start(self.service.url(NAME),
                   {"server.loops": 1, "dns.servers": self.dns.address, "dns.max_ttl_ms": 0},
                   env={"LOCALDOMAIN": "search.test", "RES_OPTIONS": "ndots:1"}, retries=0)

    def test_known_addresses_outlast_a_failure_of_their_query(self):
        self.assert_works()
        self.dns.failing_versions = {self.version}
        for addresses in [], [self.other_address]:
            self.dns.names[NAME] = addresses
            for _ in range(3):
                self.assert_works()

    def test_a_first_call_does_not_wait_for_the_other_query(self):
        self.dns.hold([self.other_version])
        self.assert_works(timeout_ms=5000)  # the unanswered query times out after 7 s

    def test_a_late_response_is_used_if_the_early_addresses_refuse(self):
        self.dns.names[NAME].append(self.other_address)
        self.dns.hold([self.version])
        call = self.begin_call("/works")
        wait_until(lambda: self.dns.queries, "a query")
        time.sleep(0.15)  # longer than the resolution delay, whose end is not observable
        self.dns.release()
        self.assert_body(call.result(), b"/works")

    def test_a_search_domain_adds_no_address_to_a_name_that_resolved(self):
        self.dns.names[NAME + ".search.test"] = [self.other_address]
        self.service.close()
        self.assert_failed(self.call(), "OW_CONNECT_FAILED", self.service.host)

    def test_a_late_response_does_not_advance_the_search(self):
        self.dns.names[NAME + ".search.test"] = [self.other_address]
        self.dns.hold([self.version])
        self.assert_failed(self.call(timeout_ms=200), "OW_TIMEOUT")
        self.dns.release()
        self.assert_works()
        self.assertEqual(set(self.dns.queries), {NAME})

    def test_a_failed_query_does_not_advance_the_search(self):
        self.dns.names[NAME + ".search.test"] = [self.other_address]
        self.dns.failing_versions = {self.version}
        self.assert_failed(self.call(), "OW_DNS_FAILED")
        self.assertEqual(set(self.dns.queries), {NAME})

    def test_a_later_candidates_addresses_outlast_a_failure_of_the_other_query(self):
        self.dns.names = {NAME + ".search.test": [self.service.host]}
        self.assert_works()
        self.dns.failing_versions = {self.other_version}
        for _ in range(3):
            self.assert_works()


class Ipv6Only(Ipv4Only):
    version, other_version, other_address = 6, 4, "127.0.0.1"

    def start_service(self):
        return self.start_ipv6_upstream()
