"""One pool under four loops. CI also runs this under ThreadSanitizer."""
import random
import socket
import threading
import time
from concurrent.futures import as_completed

from calls import ClientTest, Result, build_call_path
from harness import TIMEOUT_SECONDS
from upstream import build_response, echo_target, hang, send_then_reset

FOUR_LOOPS = {"server.loops": 4}


class Loops(ClientTest):
    def serve_on_four_loops(self, secure=False, **service):
        if secure:
            ca = self.create_ca()
            service["ca_file"] = ca.file
        upstream = self.start_upstream(tls=ca.create_server_context("IP:127.0.0.1") if secure
                                       else None)
        self.start(upstream.url(), FOUR_LOOPS, wait_ms=60_000, **service)
        return upstream

    def run_in_parallel(self, work, count=8):
        list(self.threads.map(work, range(count)))

    def check_one_connection_serves_all(self, secure):
        service = self.serve_on_four_loops(secure, limit=1)
        self.run_in_parallel(lambda k: [self.assert_works(f"/{k}/{i}") for i in range(40)])
        self.assertEqual(len(service.peers), 1)

    def test_one_connection_serves_every_loop(self):
        self.check_one_connection_serves_all(secure=False)

    def test_one_tls_connection_serves_every_loop(self):
        self.check_one_connection_serves_all(secure=True)

    def test_the_limit_on_one_off_urls_counts_over_every_loop(self):
        service = self.start_upstream()
        self.start(service.url(), {**FOUR_LOOPS, "fetch.limit": 1, "fetch.wait_ms": 60_000})
        self.run_in_parallel(lambda k: [
            self.assert_body(self.call(f"{service.url()}/{k}"), b"/%d" % k) for _ in range(20)])
        self.assertEqual(len(service.peers), 1)

    def test_another_loops_idle_connection_is_claimed_even_with_no_queue(self):
        service = self.serve_on_four_loops(limit=1, queue=0)
        for _ in range(8):
            self.assert_works()
            self.close_on_cleanup(self.app.connect())  # so that the next call goes to another loop
        self.assertEqual(len(service.peers), 1)
        self.assert_capacity(service, 1)

    def test_a_tls_record_after_a_response_never_reaches_another_loop(self):
        service = self.serve_on_four_loops(secure=True, limit=1, queue=1)
        is_queued = threading.Event()

        def respond_twice_in_one_segment(request):
            is_queued.wait(TIMEOUT_SECONDS)
            request.peer.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, 1)
            request.peer.send(build_response(b"first"))
            request.peer.send(build_response(b"stray"))
            request.peer.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, 0)

        service.script["/first"] = respond_twice_in_one_segment
        first = self.begin_call("/first")
        service.wait_for_request("/first")
        second = self.begin_queued_call("/second")
        is_queued.set()
        self.assert_body(first.result(), b"first")
        self.assert_body(second.result(), b"/second")

    def run_random_call(self, rng, label):
        kind = rng.choice(["plain", "plain", "close", "slow", "leave", "hang", "reset"])
        target = f"/{kind}?{label}"
        if kind == "leave":
            with self.send_then_disconnect(build_call_path(f"/slow?{label}")):
                time.sleep(rng.random() / 500)
        elif kind == "reset":
            self.assert_failed(self.call(target), "OW_DISCONNECTED")
        elif kind in ("slow", "hang"):
            result = self.call(target, timeout_ms=rng.randint(1, 8))
            if result.status != "OW_TIMEOUT":
                self.assert_body(result, target.encode())
        else:
            self.assert_works(target)

    def check_stress(self, secure, rounds):
        service = self.serve_on_four_loops(secure, limit=3)
        service.script = {
            "/hang": hang, "/reset": send_then_reset(b""),
            "/slow": lambda request: (time.sleep(0.003), echo_target(request)),
            "/close": lambda request: request.peer.send(
                build_response(request.target.encode(), "200 OK", "Connection: close"))}

        def run_client(seed):
            rng = random.Random(seed)
            for i in range(rounds):
                self.run_random_call(rng, f"{seed}-{i}")

        self.run_in_parallel(run_client)
        self.assert_capacity(service, 3)

    def test_under_stress_responses_reach_their_callers_and_capacity_remains(self):
        self.check_stress(secure=False, rounds=150)

    def test_under_stress_with_tls_responses_reach_their_callers_and_capacity_remains(self):
        self.check_stress(secure=True, rounds=50)

    def test_stopping_cancels_calls_that_wait_on_every_loop(self):
        service = self.start_upstream()
        service.script["/"] = hang
        self.start(service.url(), {**FOUR_LOOPS, "server.shutdown_ms": 50}, limit=1, queue=7,
                   wait_ms=60_000)
        calls = [self.threads.submit(self.app.get, build_call_path("/")) for _ in range(9)]
        self.assert_failed(Result(next(as_completed(calls)).result()), "OW_BUSY")
        self.app.stop()
