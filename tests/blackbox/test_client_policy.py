"""An upstream's policy against real servers. tests/client/upstream_test.c has the details."""
import gzip

from calls import ClientTest, build_call_path
from harness import wait_until
from upstream import build_response, hang, send_then_close


class Policy(ClientTest):
    def test_a_closed_connection_and_a_503_are_retried(self):
        service = self.serve(retry_ms=1)
        actions = [send_then_close(b""), lambda r: r.peer.send(build_response(b"", "503 Busy")),
                   lambda r: r.peer.send(build_response(b"here"))]
        service.script["/"] = lambda request: actions.pop(0)(request)
        self.assert_body(self.call(), b"here")

    def test_the_budget_is_shared_by_the_loops(self):
        service = self.serve({"server.loops": 4}, retry_ms=1)
        service.script["/"] = build_response(b"later", "503 Busy")
        for call in [self.begin_call(expect_any=1) for _ in range(100)]:
            self.assert_body(call.result(), b"later")
        self.assertIn(len(service.requests), range(102, 113))

    def test_the_breaker_opens_on_a_dead_upstream_and_closes_when_it_is_back(self):
        service = self.start_upstream(start=False)
        self.start(service.url(), {"server.loops": 2}, breaker_failures=5)
        wait_until(lambda: "circuit breaker is open" in self.call().error, "the breaker to open")
        self.app.wait_for_log("circuit breaker opened")
        service.start()
        wait_until(lambda: self.call().status == "OW_OK", "the breaker to close")
        self.assert_works()

    def test_a_dead_address_costs_no_call(self):
        dead, live = self.start_upstream(start=False), self.start_upstream()
        self.start(f"{dead.url()}, {live.url()}", retries=0)
        for _ in range(10):
            self.assert_works(method="POST")
        dead.start()
        wait_until(lambda: self.assert_works() or dead.requests, "it to be used again")

    def test_an_address_that_hangs_gets_no_more_calls(self):
        services = self.start_upstream(), self.start_upstream()
        self.start(",".join(service.url() for service in services), {"server.loops": 1})
        for service in services:
            service.script["/held"] = hang
        with self.send_then_disconnect(build_call_path("/held")):
            wait_until(lambda: any(service.requests for service in services), "the first call")
            for _ in range(6):
                self.assert_works()
        self.assertEqual(sorted(len(service.requests) for service in services), [1, 6])

    def test_a_deadline_shrinks_on_its_way_through_a_second_service(self):
        service = self.start_upstream()
        middle = self.run_program("probe", env={"UPSTREAM_PORT": service.port})
        self.start(f"http://127.0.0.1:{middle.port}", {"server.timeout_ms": 30_000})
        self.assert_body(self.call("/relay?timeout_ms=60000"), b"/item/1")
        self.assertIn(int(service.requests[0].headers["outwait-timeout"]), range(1, 30_002))

    def test_a_decoded_response_loses_the_headers_of_its_coding(self):
        self.serve().script["/"] = build_response(gzip.compress(b"text"), "200 OK",
                                                  "Content-Encoding: gzip", "ETag: x")
        result = self.call()
        self.assertEqual((result.body, result.headers), (b"text", {"ETag": "x"}))
