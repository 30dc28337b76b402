"""Cached calls on four loops, with many clients.

tests/cache/value_test.c and tests/client/cached_call_test.c have the details, on virtual time."""
import itertools
import signal
import time
import unittest
import urllib.request
from concurrent.futures import ThreadPoolExecutor

from harness import TIMEOUT_SECONDS, App, wait_until
from upstream import Upstream, build_response, hang

CLIENT_COUNT = 32


class Cache(unittest.TestCase):
    def setUp(self):
        self.upstream = Upstream()
        self.addCleanup(self.upstream.close)
        self.clients = self.enterContext(ThreadPoolExecutor(CLIENT_COUNT))
        self.app = self.enterContext(App("probe", {
            "server.loops": 4, "diagnostics.port": 0, "cache.calls.max_size": "16K",
            "upstream.items.url": self.upstream.url(), "upstream.items.breaker_failures": 0}))

    def get_metric(self, name):
        url = self.app.wait_for_log("diagnostics")["url"].rstrip("/") + "/metrics"
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(url, timeout=TIMEOUT_SECONDS) as response:
            samples = dict(line.rsplit(" ", 1) for line in response.read().decode().splitlines())
        return float(samples[f'outwait_cache_{name}{{cache="calls"}}'])

    def start_waiters(self):
        """Returns the clients' futures, once all of them wait for the load of /item/1."""
        self.upstream.script["/item/1"] = hang
        futures = [self.clients.submit(self.app.get, "/cached?key=1&ttl_ms=60000")
                   for _ in range(CLIENT_COUNT)]
        wait_until(lambda: self.get_metric("misses_total") == CLIENT_COUNT, "every client's miss")
        return futures

    def test_all_loops_share_one_call(self):
        futures = self.start_waiters()
        self.upstream.wait_for_request("/item/1?ms=0").peer.send(build_response(b"shared"))
        self.assertEqual({future.result().body for future in futures}, {b"shared"})
        self.assertEqual(self.app.get("/cached?key=1&ttl_ms=60000").body, b"shared")
        self.assertEqual((len(self.upstream.requests), self.get_metric("hits_total")), (1, 1))

    def test_shutdown_waits_for_a_shared_load(self):
        futures = self.start_waiters()
        request = self.upstream.wait_for_request("/item/1?ms=0")
        self.app.process.send_signal(signal.SIGTERM)
        self.app.wait_for_log("stopping")
        request.peer.send(build_response(b"shared"))
        self.assertEqual({future.result().body for future in futures}, {b"shared"})
        self.assertEqual(self.app.wait(), 0)

    def test_a_response_that_sets_a_cookie_is_not_shared(self):
        futures = self.start_waiters()
        first = self.upstream.wait_for_request("/item/1?ms=0")
        numbers = itertools.count()

        def respond(request):
            request.peer.send(build_response(b"%d" % next(numbers), "200 OK", "Set-Cookie: a=b"))

        self.upstream.script["/item/1"] = respond
        respond(first)
        self.assertEqual(len({future.result().body for future in futures}), CLIENT_COUNT)

    def test_a_cached_fan_out_calls_each_item_once(self):
        for key in range(1, 4):
            self.upstream.script[f"/item/{key}"] = build_response(b'{"name":"a","price":%d}' % key)
        start = time.monotonic()
        for response in self.clients.map(self.app.get, ["/fanout-cached?n=3"] * 200):
            self.assertEqual(response.json, {"count": 3, "total": 6, "names": ["a"] * 3})
        self.assertLessEqual(len(self.upstream.requests), 3 * (time.monotonic() - start + 1))

    def test_users_get_their_own_responses_under_expiry_eviction_and_timeouts(self):
        def echo_user(request):
            time.sleep(0.002)
            request.peer.send(build_response(request.headers["authorization"].encode()))

        def send_request(index):
            user = f"user{index // 4 % 24}"
            timeout_ms = 1 + index % 4 if index % 3 else TIMEOUT_SECONDS * 1000
            response = self.app.get(
                f"/cached?key=1&ttl_ms={1 + index % 50}&timeout_ms={timeout_ms}",
                {"Authorization": user})
            if response.status != 504 or not index % 3:
                self.assertEqual((response.status, response.text), (200, user))

        self.upstream.script["/item/1"] = echo_user
        list(self.clients.map(send_request, range(2000)))
        self.assertGreater(self.get_metric("evictions_total"), 0)
        self.assertLessEqual(self.get_metric("bytes"), 16 << 10)
