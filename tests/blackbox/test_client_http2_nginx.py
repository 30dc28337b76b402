"""HTTP/2 to a real nginx."""
import unittest

import nginx
from calls import ClientTest
from harness import wait_until

LARGE = "0123456789" * 700_000  # more than a stream's window


@unittest.skipUnless(nginx.PROGRAM, "nginx is not installed")
class Nginx(ClientTest):
    def setUp(self):
        super().setUp()
        self.ca = self.create_ca()

    def serve(self, directives="", listen="ssl http2", **service):
        self.server = self.close_on_cleanup(nginx.Nginx(
            {"a": "a", "large": LARGE}, *self.ca.issue("IP:127.0.0.1"), listen,
            directives + 'location /say { return 200 "$server_protocol $connection $args"; }'))
        self.start(f"{'https' if 'ssl' in listen else 'http'}://127.0.0.1:{self.server.port}",
                   {"server.loops": 2}, ca_file=self.ca.file, retries=0, **service)

    def call_echo(self, word="x", **options):
        """Returns the protocol and the connection number that nginx saw for a call."""
        result = self.call(f"/say?{word}", **options)
        self.assertEqual(result.status, "OW_OK", result.error)
        protocol, connection, echo = result.body.decode().split()
        self.assertEqual(echo, str(word))
        return protocol, connection

    def test_alpn_chooses_it_and_each_loop_needs_one_connection(self):
        self.serve()
        self.assertIn(len(set(self.threads.map(self.call_echo, range(100)))), (1, 2))
        self.assertEqual(self.call_echo()[0], "HTTP/2.0")
        for coding in "gzip", "identity":
            self.assert_body(self.call("/large", headers={"Accept-Encoding": coding}),
                             LARGE.encode())

    def test_it_can_be_disabled(self):
        self.serve(protocol="http1")
        self.assertEqual(self.call_echo()[0], "HTTP/1.1")

    def test_it_can_be_required(self):
        self.serve(listen="ssl", protocol="http2")
        self.assert_failed(self.call("/a"), "OW_TLS_FAILED", "does not offer HTTP/2")

    def test_goaway_under_load_fails_no_call_and_repeats_none(self):
        self.serve("keepalive_requests 5; http2_max_concurrent_streams 8;")
        output = list(self.threads.map(lambda n: self.call_echo(n, method="POST", size=100),
                                       range(400)))
        self.assertGreaterEqual(len(set(output)), 80)
        wait_until(lambda: len(self.server.read_access_log()) >= 400, "the log")
        self.assertEqual(len(self.server.read_access_log()), 400)

    def test_calls_that_time_out_at_any_stage_leave_the_others_their_own_responses(self):
        self.serve("keepalive_requests 20; http2_max_concurrent_streams 2;", limit=5)

        def call(number):
            if number % 3:
                self.assertIn(self.call("/large", timeout_ms=number % 7).status,
                              ["OW_TIMEOUT", "OW_OK"])
            else:
                self.call_echo(number)
        self.assertEqual(len(list(self.threads.map(call, range(300)))), 300)

    def test_prior_knowledge_needs_no_tls(self):
        self.serve(listen="http2", protocol="http2")
        self.assertEqual(self.call_echo()[0], "HTTP/2.0")

    def test_a_client_certificate_is_presented(self):
        demand = f"ssl_verify_client on; ssl_client_certificate {self.ca.file};"
        self.serve(demand)
        self.assertEqual(self.call("/a").code, 400)
        cert, key = self.ca.issue("DNS:caller.test")
        self.serve(demand, cert_file=cert, key_file=key)
        self.assertEqual(self.call_echo()[0], "HTTP/2.0")
