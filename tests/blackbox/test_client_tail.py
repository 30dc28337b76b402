"""Hedging, the attempt timeout and balancing by latency, against real servers.

tests/client/hedge_test.c has the details, on virtual time."""
import socket
import threading
import time

from calls import ClientTest
from harness import wait_until
from upstream import build_response, echo_target, hang
from upstream_http2 import Http2Upstream


def hang_once(respond):
    actions = [hang]
    return lambda request: (actions.pop() if actions else respond)(request)


class Tail(ClientTest):
    def check_hedging(self, service, respond, **settings):
        self.start(service.url(), {"server.loops": 1}, hedge="on", retry_percent=1000, **settings)
        for _ in range(20):
            self.assert_works()
        service.script["/slow"] = hang_once(respond)
        self.assert_body(self.call("/slow"), b"hedge")
        self.assertEqual(len(service.get_requests("/slow")), 2)
        self.assert_works()

    def test_a_hedge_wins_over_http1_and_the_first_connection_is_closed(self):
        service = self.start_upstream()
        self.check_hedging(service, lambda request: request.peer.send(build_response(b"hedge")))
        self.assert_closed(service.get_requests("/slow")[0].peer)

    def test_a_hedge_wins_on_the_same_http2_connection(self):
        service = self.close_on_cleanup(Http2Upstream())
        self.check_hedging(service, lambda stream: stream.respond(b"hedge"), protocol="http2")
        first, second = service.get_requests("/slow")
        self.assertIs(first.peer, second.peer)

    def test_an_attempt_that_times_out_moves_to_another_address(self):
        hung, healthy = self.start_upstream(), self.start_upstream()
        hung.script["/works"] = hang
        self.start(f"{hung.url()},{healthy.url()}", {"server.loops": 1}, attempt_timeout_ms=1000)
        self.assert_works()
        self.assertEqual((len(hung.requests), len(healthy.requests)), (1, 1))

    def test_an_attempt_that_times_out_connecting_fails_over(self):
        stalled, healthy = self.start_upstream(start=False), self.start_upstream()
        stalled.fill_accept_queue()
        self.start(f"{stalled.url()},{healthy.url()}", {"server.loops": 1}, retries=0,
                   attempt_timeout_ms=1000)
        self.assert_works(method="POST")

    def test_a_slow_address_is_avoided(self):
        slow, fast = self.start_upstream(), self.start_upstream()
        slow.script["/works"] = lambda request: (time.sleep(0.5), echo_target(request))
        self.start(f"{slow.url()},{fast.url()}", {"server.loops": 1})
        wait_until(lambda: self.assert_works() or len(slow.requests) >= 2, "two slow calls")
        for _ in range(20):
            self.assert_works()
        self.assertLessEqual(len(slow.requests), 3)

    def test_an_address_that_stalls_in_a_reconnect_is_ejected(self):
        listener = self.close_on_cleanup(socket.create_server(("127.0.0.1", 0), backlog=0))

        def respond_once_then_stall():
            with listener.accept()[0] as connection:
                # It fills the accept queue.
                self.close_on_cleanup(socket.create_connection(listener.getsockname()))
                connection.recv(4096)
                connection.send(build_response(b"/works"))
                connection.recv(4096)

        threading.Thread(target=respond_once_then_stall, daemon=True).start()
        self.start(f"http://127.0.0.1:{listener.getsockname()[1]},{self.start_upstream().url()}",
                   {"server.loops": 1})
        self.assert_works()
        self.assert_works()
        self.assert_failed(self.call(timeout_ms=1000), "OW_TIMEOUT")
        for _ in range(2):
            self.assert_works(timeout_ms=1000)
