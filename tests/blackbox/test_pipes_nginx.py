"""Responses piped from nginx to curl, in each protocol, with and without TLS."""
import random
import unittest

import nginx
from harness import wait_until
from pipes import PipeTest
from raw_http import read_memory_bytes
from streams import MB

LARGE = random.Random(1).randbytes(MB + 1).hex() * 12  # more than the kernel's buffers hold


@unittest.skipUnless(nginx.PROGRAM, "nginx is not installed")
class Nginx(PipeTest):
    def serve(self, listen, settings=None, **service):
        ca = self.create_ca()
        certificate, key = ca.issue("IP:127.0.0.1")
        self.server = self.close_on_cleanup(nginx.Nginx({"a": "a", "large": LARGE}, certificate,
                                                        key, listen))
        self.trust = "--cacert", ca.file
        secure = "ssl" in listen
        tls = {"tls.cert_file": certificate, "tls.key_file": key} if secure else {}
        self.start(f"{'https' if secure else 'http'}://127.0.0.1:{self.server.port}",
                   tls | (settings or {}), ca_file=ca.file, **service)

    def fetch(self, path, *options):
        return self.start_curl(f"/pipe?path={path}", *self.trust, *options)

    def get_connections(self, count):
        wait_until(lambda: len(self.server.read_access_log()) == count, "the log")
        return len({connection for _, connection, _ in self.server.read_access_log()})

    def check_slow_client(self, *options):
        """curl stalls whenever its output is not read."""
        self.assertEqual(self.fetch("/a", *options).stdout.read(), b"a")
        before = read_memory_bytes(self.app, "VmHWM")
        curl = self.fetch("/large", "--limit-rate", "50M", *options)
        self.assertTrue(curl.stdout.read() == LARGE.encode())
        self.assertEqual(curl.wait(), 0)
        self.assert_peak_within(before, 2 * MB)
        self.assertEqual(self.fetch("/a", *options).stdout.read(), b"a")
        self.assertEqual(self.get_connections(3), 1)

    def test_a_slow_client_costs_little_memory(self):
        self.serve("")
        self.check_slow_client()

    def test_so_it_does_over_tls(self):
        self.serve("ssl")
        self.check_slow_client("--http1.1")

    def test_so_it_does_over_http2(self):
        self.serve("ssl http2")
        self.check_slow_client("--http2")

    def test_stalled_responses_block_no_other_on_their_connection(self):
        self.serve("http2", protocol="http2")
        stalled = [self.open_stream("/pipe?path=/large")
                   for _ in range(40)]  # past its whole window
        self.assertEqual(self.app.get("/count?path=/large").text, str(len(LARGE)))
        self.assertTrue(stalled[0].read() == LARGE.encode())
        self.assertEqual(self.get_connections(2), 1)

    def test_curl_detects_when_nginx_dies_midway(self):
        for listen, option in ("ssl", "--http1.1"), ("ssl http2", "--http2"):
            self.serve(listen)
            curl = self.fetch("/large", option)
            self.assert_reads(curl.stdout, LARGE[:10].encode())
            self.server.close()
            curl.stdout.read()
            self.assertIn(curl.wait(), (18, 92))  # a partial file, or a reset stream
