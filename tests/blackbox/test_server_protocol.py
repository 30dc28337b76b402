"""Well-formed HTTP/1, in every way that a client may send it."""
import email.utils
import random
import shutil
import socket
import subprocess
import time
import unittest

from harness import TIMEOUT_SECONDS, App
from raw_http import ServerTest, build_request, encode_chunks

HELLO = b"Hello, World!"
CHUNKED = "Transfer-Encoding: chunked"


class Persistence(ServerTest):
    def test_a_connection_serves_request_after_request(self):
        conn = self.connect()
        for _ in range(50):
            response = conn.send_request(build_request("GET /plaintext"))
            self.assert_response(response, 200, HELLO)
            self.assertNotIn("connection", response.headers)

    def test_an_error_from_a_handler_or_the_router_keeps_the_connection(self):
        conn = self.connect()
        self.assertEqual(conn.send_request(build_request("POST /nowhere", body=b"unwanted")).status,
                         404)
        self.assertEqual(conn.send_request(build_request("GET /wait?ms=x")).status, 400)
        self.assertEqual(conn.send_request(build_request("GET /wait?ms=99999&timeout_ms=1")).status,
                         504)
        self.assertEqual(conn.send_request(build_request("GET /plaintext")).status, 200)

    def test_close_is_honored_however_it_is_spelled_and_what_follows_is_ignored(self):
        for value in ["close", "CLOSE", "TE, close", "close\t,", "keep-alive, close"]:
            with self.subTest(value):
                conn = self.connect(build_request("GET /", f"Connection: {value}")
                                    + build_request("GET /json"))
                self.assertEqual(self.assert_last_response(conn, 200).body, b"OK")

    def test_http_1_0_needs_no_host_and_closes(self):
        self.assert_last_response(self.connect(b"GET /plaintext HTTP/1.0\r\n\r\n"), 200)

    def test_http_1_0_stays_open_on_request(self):
        conn = self.connect()
        for _ in range(2):
            response = conn.send_request(build_request("GET /", "Connection: Keep-Alive",
                                                       version="HTTP/1.0"))
            self.assertEqual(response.headers["connection"], "keep-alive")

    def test_thousands_of_pipelined_requests_get_responses_in_order(self):
        rng = random.Random(1)
        requests, bodies = [], []
        for i in range(4000):
            body = b"%d," % i * rng.choices([1, 100, 5000], [90, 9, 1])[0]
            request, expected = rng.choices([
                (build_request("POST /", body=body), body),
                (build_request("PUT /", CHUNKED) + encode_chunks(body[:1], body[1:]), body),
                (b"\r\n" + build_request("GET /plaintext"), HELLO),
                (build_request("GET /wait?ms=1"), b"done")], [10, 10, 10, 1])[0]
            requests.append(request)
            bodies.append(expected)
        conn = self.connect()
        with conn.send_in_background(b"".join(requests)):
            for body in bodies:
                self.assert_response(conn.read(), 200, body)

    def test_requests_before_a_half_close_all_get_responses(self):
        conn = self.connect(
            (build_request("GET /plaintext") + build_request("POST /", body=b"x")) * 100)
        conn.half_close()
        self.assertEqual([conn.read().body for _ in range(200)], [HELLO, b"x"] * 100)
        self.assertEqual(conn.read_to_end(), b"")

    def test_a_large_response_is_sent_completely_after_a_half_close(self):
        body = bytes(8_000_000)
        conn = self.connect(build_request("POST /", body=body))
        conn.half_close()
        self.assertTrue(conn.read().body == body)


class Bodies(ServerTest):
    def test_chunk_extensions_and_trailers_are_dropped(self):
        conn = self.connect(build_request("POST /", "Transfer-Encoding: Chunked")
                            + b'5 ; a = "x;\\"y"\r\nhello\r\n00A;b\r\n, chunked!\r\n0;last\r\n'
                            + b"Digest: 1\r\nContent-Length: 99\r\n\r\n" + build_request("GET /"))
        self.assert_response(conn.read(), 200, b"hello, chunked!")
        self.assert_response(conn.read(), 200, b"OK")

    def test_requests_may_come_a_byte_at_a_time(self):
        conn, other = self.connect(), self.connect()
        for byte in (build_request("POST /", body=b"sized") + build_request("POST /", CHUNKED)
                     + b"3;x=y\r\nabc\r\n0\r\nT: 1\r\n\r\n" + build_request("GET /plaintext")):
            conn.send(bytes([byte]))
            other.send_request(
                build_request("GET /"))  # one loop iteration, so that bytes are not read together
        self.assertEqual([conn.read().body for _ in range(3)], [b"sized", b"abc", HELLO])

    def test_ten_megabytes_are_echoed_whether_sized_or_chunked(self):
        body = random.Random(2).randbytes(10_000_000)
        chunks = [body[i:i + 70_001] for i in range(0, len(body), 70_001)]
        conn = self.connect()
        self.assertTrue(conn.send_request(build_request("POST /", body=body)).body == body)
        self.assertTrue(conn.send_request(build_request("POST /", CHUNKED)
                                          + encode_chunks(*chunks)).body == body)

    def test_a_client_that_expects_100_continue_gets_it_before_sending(self):
        for framing, body in [("Content-Length: 2", b"hi"), (CHUNKED, encode_chunks(b"hi"))]:
            conn = self.connect(build_request("POST /", "Expect: 100-Continue", framing))
            self.assertEqual(conn.read().status, 100)
            self.assert_response(conn.send_request(body), 200, b"hi")

    def test_100_continue_waits_its_turn_in_a_pipeline(self):
        conn = self.connect(build_request("GET /wait?ms=20")
                            + build_request("POST /", "Expect: 100-continue", body=b"hi"))
        self.assertEqual([conn.read().status for _ in range(3)], [200, 100, 200])

    def test_a_body_that_will_be_rejected_gets_no_100_continue(self):
        for path, length, status in [("/nowhere", 5, 404), ("/json", 5, 405), ("/", 10**9, 413)]:
            self.assert_last_response(self.connect(build_request(
                f"POST {path}", "Expect: 100-continue", f"Content-Length: {length}")), status)

    def test_http_1_0_is_never_sent_100_continue(self):
        self.assert_last_response(self.connect(build_request(
            "POST /", "Expect: 100-continue", body=b"hi", version="HTTP/1.0")), 200)


class Forms(ServerTest):
    def test_head_gives_the_length_and_no_body(self):
        conn = self.connect()
        response = conn.send_request(build_request("HEAD /plaintext"), bodiless=True)
        self.assertEqual(response.headers["content-length"], str(len(HELLO)))
        self.assertEqual(conn.send_request(build_request("HEAD /nowhere"), bodiless=True).status,
                         404)
        self.assertEqual(conn.send_request(build_request("HEAD /", body=bytes(99999)),
                                           bodiless=True).status, 200)
        self.assertEqual(conn.send_request(build_request("HEAD /", "Host: again"),
                                           bodiless=True).status, 400)
        self.assertEqual(conn.read_to_end(), b"")

    def test_a_response_is_dated(self):
        date = self.app.get("/").headers["Date"]
        parsed = email.utils.parsedate_to_datetime(date)
        self.assertEqual(email.utils.format_datetime(parsed, usegmt=True), date)
        self.assertAlmostEqual(parsed.timestamp(), time.time(), delta=TIMEOUT_SECONDS)

    def test_a_target_may_be_an_absolute_url(self):
        for target, body in [("http://a.test/plaintext", HELLO), ("HTTPS://a.test:1", b"OK"),
                             ("http://[::1]:80?x=/json", b"OK")]:
            self.assert_response(self.connect().send_request(build_request(f"GET {target}")), 200,
                                 body)

    def test_options_describes_the_server_or_a_path(self):
        conn = self.connect()
        self.assertEqual(conn.send_request(build_request("OPTIONS *")).status, 204)
        response = conn.send_request(build_request("OPTIONS /inspect"))
        self.assertEqual((response.status, response.headers["allow"]), (204, "GET, POST, HEAD"))

    def test_a_later_minor_version_is_read_as_1_1(self):
        self.assertEqual(
            self.connect().send_request(build_request("GET /", version="HTTP/1.2")).status, 200)

    def test_an_upgrade_is_declined_and_the_connection_goes_on(self):
        upgrade = "Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c", "HTTP2-Settings: AAMAAABk"
        conn = self.connect(build_request("POST /", *upgrade,
                                          body=b"kept") + build_request("GET /", *upgrade))
        self.assertEqual([conn.read().body, conn.read().body], [b"kept", b"OK"])

    @unittest.skipUnless(shutil.which("curl"), "needs curl")
    def test_curl_requesting_http_2_is_served(self):
        url = f"http://127.0.0.1:{self.app.port}/"
        output = subprocess.check_output(
            ["curl", "-qsS", "--noproxy", "*", "--http2", "-d", "hi", url, url],
            timeout=TIMEOUT_SECONDS)
        self.assertEqual(output, b"hihi")

    def test_it_listens_on_ipv6(self):
        try:
            socket.create_server(("::1", 0), family=socket.AF_INET6).close()
        except OSError:
            self.skipTest("needs IPv6")
        for host in ["::1", "[::1]"]:
            with App("probe", {"server.host": host}) as app:
                self.assertEqual((app.host, app.get("/plaintext").body), ("::1", HELLO))
