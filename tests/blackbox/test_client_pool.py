"""Reuse, retries, limits and cancellation."""
import os
import resource

from calls import SHORT_MS, ClientTest, build_call_path, make_pattern
from harness import wait_until
from upstream import build_response, echo_target, hang, send_then_close, send_then_reset


class StaleConnections(ClientTest):
    ENDINGS = [send_then_close(b""), send_then_reset(b"")]

    def setUp(self):
        super().setUp()
        self.service = self.serve(limit=1)

    def call_on_stale(self, ending, **options):
        """Calls on a reused connection that the server closes as the request arrives."""
        self.assert_works()
        stale = self.service.requests.pop().peer
        self.service.requests.clear()
        self.service.script["/"] = lambda r: (ending if r.peer is stale else echo_target)(r)
        return self.call(**options)

    def test_an_idempotent_call_is_repeated_on_a_new_connection(self):
        for method, size in [("GET", 0), ("DELETE", 0), ("PUT", 10), ("PUT", 100_000)]:
            for ending in [*self.ENDINGS,
                           send_then_close(build_response(b"", "408 Request Timeout"))]:
                with self.subTest(method=method, size=size):
                    self.assert_body(self.call_on_stale(ending, method=method, size=size), b"/")
                    self.assertEqual([r.body for r in self.service.requests],
                                     [make_pattern(size)] * 2)

    def test_a_post_is_never_sent_twice_and_its_outcome_is_unknown(self):
        for method in "POST", "PATCH":
            for ending in self.ENDINGS:
                result = self.call_on_stale(ending, method=method, size=10)
                self.assert_failed(result, "OW_DISCONNECTED", "outcome unknown")
                self.assertTrue(result.outcome_unknown)
                self.assertEqual(len(self.service.requests), 1)

    def test_a_call_is_repeated_only_once_beside_its_two_retries(self):
        self.assert_works()
        self.service.script["/"] = send_then_close(b"")
        result = self.call()
        self.assert_failed(result, "OW_DISCONNECTED")
        self.assertFalse(result.outcome_unknown)
        self.assertEqual(len(self.service.get_requests("/")), 4)

    def test_a_call_is_not_repeated_once_its_response_has_begun(self):
        self.assert_failed(self.call_on_stale(send_then_close(b"HTTP/1.1 2")), "OW_DISCONNECTED")
        self.assertEqual(len(self.service.requests), 1)

    def test_a_post_avoids_a_connection_that_was_closed_while_idle(self):
        self.assert_works()
        self.service.peers[0].shutdown_write()
        self.assert_closed(self.service.peers[0])
        self.assert_works(method="POST")


class Limits(ClientTest):
    def test_an_unused_connection_is_closed(self):
        service = self.serve(idle_ms=SHORT_MS)
        self.assert_works()
        self.assert_closed(service.peers[0])

    def test_a_waiting_call_gets_the_next_slot_and_a_full_queue_rejects(self):
        service = self.serve(limit=1, queue=1, wait_ms=60_000)
        service.script["/first"] = hang
        for headers in [], ["Connection: close"]:
            service.requests.clear()
            first = self.begin_call("/first")
            peer = service.wait_for_request("/first").peer
            queued = self.begin_queued_call("/second")
            peer.send(build_response(b"first", "200 OK", *headers))
            self.assert_body(first.result(), b"first")
            self.assert_body(queued.result(), b"/second")

    def test_a_connection_that_is_closing_does_not_count_as_a_call_in_flight(self):
        service = self.serve(limit=1, queue=0)
        service.script["/"] = build_response(b"", "302 Found", "Location: /next",
                                             "Connection: close")
        self.assert_body(self.call(redirects=1), b"/next")
        self.assert_capacity(service, 1)

    def test_calls_cancelled_while_waiting_for_a_slot_leave_full_capacity(self):
        service = self.serve(limit=2, wait_ms=60_000)
        service.script["/held"] = hang
        with self.send_then_disconnect(build_call_path("/held")), \
                self.send_then_disconnect(build_call_path("/held")):
            service.wait_for_request("/held", 2)
            survivor = self.begin_call("/survivor")
            for call in [self.begin_call(method="POST", timeout_ms=SHORT_MS) for _ in range(8)]:
                self.assert_failed(call.result(), "OW_TIMEOUT")
                self.assertFalse(call.result().outcome_unknown)
        self.assert_body(survivor.result(), b"/survivor")
        self.assertEqual(service.get_requests("/"), [])
        self.assert_capacity(service, 2)

    def test_calls_cancelled_while_connecting_leave_full_capacity(self):
        service = self.start_upstream(start=False)
        service.fill_accept_queue()
        self.start(service.url(), limit=2)
        for call in [self.begin_call(method="POST", timeout_ms=SHORT_MS) for _ in range(8)]:
            self.assert_failed(call.result(), "OW_TIMEOUT")
            self.assertFalse(call.result().outcome_unknown)
        service.start()
        self.assert_capacity(service, 2)

    def test_refused_connections_leave_full_capacity(self):
        service = self.start_upstream(start=False)
        self.start(service.url(), limit=2)
        for call in [self.begin_call() for _ in range(8)]:
            self.assert_failed(call.result(), "OW_CONNECT_FAILED", f"127.0.0.1:{service.port}")
        service.start()
        self.assert_capacity(service, 2)


class Cancellation(ClientTest):
    def setUp(self):
        super().setUp()
        self.service = self.serve()

    def test_a_disconnect_during_a_get_cancels_its_calls(self):
        self.service.script = {"/required": hang, "/optional": hang}
        with self.send_then_disconnect("/merge"):
            requests = [self.service.wait_for_request(path) for path in self.service.script]
        for request in requests:
            self.assert_closed(request.peer)

    def test_a_disconnect_during_a_post_lets_its_calls_finish(self):
        self.service.script["/"] = hang
        with self.send_then_disconnect(build_call_path("/", redirects=1), "POST"):
            request = self.service.wait_for_request("/")
        self.assert_works()
        request.peer.send(build_response(b"", "302 Found", "Location: /next"))
        self.service.wait_for_request("/next")

    def test_a_required_failure_cancels_the_other_calls(self):
        self.service.script["/optional"] = hang
        self.service.script["/required"] = lambda request: (
            self.service.wait_for_request("/optional"),
            request.peer.send(build_response(b"", "500 Oops")))
        self.assertEqual(self.app.get("/merge").status, 502)
        self.assert_closed(self.service.wait_for_request("/optional").peer)

    def test_returning_with_a_post_in_flight_logs_it_by_name(self):
        self.service.script["/orders"] = hang
        self.service.script["/go-on"] = lambda request: (
            self.service.wait_for_request("/orders?token=secret"), echo_target(request))
        self.assertEqual(self.app.get("/abandon").status, 500)
        error = self.app.wait_for_log("write cut off")["error"]
        self.assertRegex(error, "^POST service /orders: .*outcome unknown$")
        self.assertNotIn("secret", error)


class DefaultResponses(ClientTest):
    def start_probe(self, **service):
        self.service = self.start_upstream()
        self.app = self.run_program(
            "probe", {f"upstream.items.{key}": value for key, value in service.items()},
            env={"UPSTREAM_PORT": self.service.port, "UPSTREAM_HOST": "127.0.0.1"})

    def test_a_broken_response_is_502_with_the_cause_in_the_log_alone(self):
        self.start_probe()
        self.service.script["/item/1"] = send_then_close(b"HTTP")
        response = self.app.get("/relay")
        self.assertEqual(response.status, 502)
        self.assertNotIn("item", response.text)
        self.app.wait_for_log("request failed", "GET items /item/1")

    def test_a_stalled_body_is_504(self):
        self.start_probe()
        self.service.script["/item/1"] = build_response(b"hello")[:-1]
        self.assertEqual(self.app.get("/relay?timeout_ms=200").status, 504)

    def test_a_full_queue_or_a_long_wait_is_503(self):
        for setting, reason in [({"queue": 0}, "queue=0"), ({"wait_ms": 20}, "wait_ms=20")]:
            self.start_probe(limit=1, **setting)
            self.service.script["/item/1"] = hang
            with self.send_then_disconnect("/relay"):
                self.service.wait_for_request("/item/1")
                self.assertEqual(self.app.get("/relay").status, 503)
            self.app.wait_for_log("request failed", reason)

    def test_a_fan_out_wider_than_the_limit_keeps_its_order(self):
        self.start_probe(limit=3)
        for k in range(1, 101):
            self.service.script[f"/item/{k}"] = build_response(b'{"name":"%d","price":%d}' % (k, k))
        self.assertEqual(self.app.get("/fanout?n=100&timeout_ms=20000").json,
                         {"count": 100, "total": 5050, "names": [str(k) for k in range(1, 101)]})
        self.assertEqual(len(self.service.peers), 3)

    def test_running_out_of_descriptors_is_503_and_passes(self):
        self.start_probe()
        pid = self.app.pid
        baseline = resource.prlimit(pid, resource.RLIMIT_NOFILE)
        idle_baseline = os.listdir(f"/proc/{pid}/fd")
        resource.prlimit(pid, resource.RLIMIT_NOFILE,
                         (max(map(int, idle_baseline)) + 10, baseline[1]))
        self.assertEqual(self.app.get("/fanout?n=100").status, 503)
        self.app.wait_for_log("request failed", "Too many open files")
        wait_until(lambda: len(os.listdir(f"/proc/{pid}/fd")) <= len(idle_baseline),
                   "sockets to close")
        self.assertEqual(self.app.get("/relay").status, 200)
        resource.prlimit(pid, resource.RLIMIT_NOFILE, baseline)
