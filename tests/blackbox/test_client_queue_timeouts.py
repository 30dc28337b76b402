"""Time in an upstream's queue counts against neither its breaker nor its address."""
from calls import SHORT_MS, ClientTest, Result, build_call_path
from upstream import Upstream, build_response, hang
from upstream_http2 import Http2Upstream

SERVERS = {"http1": Upstream, "http2": Http2Upstream}

# The breaker counts timeouts of 4 s or more, and opens on failures that span 1 s or more.
TIMEOUTS_MS = [4200, 5500]


class QueueTimeouts(ClientTest):
    def create_server(self, protocol):
        server = self.close_on_cleanup(SERVERS[protocol]())
        server.script["/held"] = hang
        return server

    def start_held_call(self, timeout_ms):
        return self.threads.submit(self.app.get, build_call_path("/held", timeout_ms=timeout_ms))

    def start_timeouts(self, protocol, limit, first_timeout_ms):
        """Starts a caller, a call that holds one slot, and then a call for each of TIMEOUTS_MS."""
        server = self.create_server(protocol)
        self.start(server.url(), protocol=protocol, limit=limit, wait_ms="1m", breaker_failures=2)
        self.start_held_call(first_timeout_ms)
        server.wait_for_request("/held")
        return self.app, [self.start_held_call(timeout_ms) for timeout_ms in TIMEOUTS_MS]

    def test_only_time_at_the_upstream_opens_the_breaker(self):
        scenarios = [("in the queue", 1, 7000, False), ("soon after sending", 1, 3500, False),
                     ("at the upstream", 3, 3500, True)]
        runs = [(f"{protocol}: timeouts {name}", expected_open,
                 *self.start_timeouts(protocol, limit, first_timeout_ms))
                for name, limit, first_timeout_ms, expected_open in scenarios
                for protocol in SERVERS]
        for name, expected_open, app, calls in runs:
            with self.subTest(name):
                for call in calls:
                    self.assert_failed(Result(call.result()), "OW_TIMEOUT")
                probe = Result(app.get(build_call_path("/held", timeout_ms=SHORT_MS)))
                if expected_open:
                    app.wait_for_log("circuit breaker opened")
                else:
                    self.assert_failed(probe, "OW_TIMEOUT")
                    self.assertEqual(app.get_logs("circuit breaker opened"), [])

    def test_a_timeout_in_the_queue_ejects_no_address(self):
        for protocol in SERVERS:
            with self.subTest(protocol):
                servers = [self.create_server(protocol) for _ in range(2)]
                self.start(",".join(server.url() for server in servers), protocol=protocol, limit=1)
                calls = [self.begin_call("/held") for _ in servers]
                requests = [server.wait_for_request("/held") for server in servers]
                self.assert_failed(self.call(timeout_ms=SHORT_MS), "OW_TIMEOUT")
                for request in requests:
                    if protocol == "http2":
                        request.respond(b"done")
                    else:
                        request.peer.send(build_response(b"done"))
                for call in calls:
                    self.assert_body(call.result(), b"done")
                for _ in range(4):
                    self.assert_works()
                self.assertEqual([len(server.get_requests("/works")) for server in servers], [2, 2])

    def test_a_timeout_while_connecting_ejects_the_address(self):
        silent, live = self.start_upstream(start=False), self.start_upstream()
        silent.fill_accept_queue()
        self.start(f"{silent.url()},{live.url()}")
        statuses = [self.call(timeout_ms=300).status for _ in range(5)]
        self.assertEqual(sorted(statuses), ["OW_OK"] * 4 + ["OW_TIMEOUT"])
