"""Streamed responses over real sockets, from scripted upstreams."""
import gzip
import itertools
import random
import socket

import frames
from calls import SHORT_MS
from harness import wait_until
from pipes import PipeTest
from raw_http import read_memory_bytes
from streams import MB
from upstream import build_response, send_then_close, send_then_reset
from upstream_http2 import Http2Upstream

CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n5\r\nfirst\r\n"
RANDOM_BYTES = random.Random(1).randbytes(MB)
HALF = build_response(
    RANDOM_BYTES)[:MB // 2]  # enough of a sized body for splice(2) to be in use


def send_large_body(request):
    length = f"Content-Length: {256 * MB}\r\n" if request.target == "/sized" else ""
    request.peer.send(f"HTTP/1.1 200 OK\r\n{length}\r\n".encode())
    for _ in range(256):
        request.peer.send(RANDOM_BYTES)


class Http1(PipeTest):
    def test_each_chunk_is_passed_as_it_comes(self):
        service = self.serve()
        service.script["/"] = CHUNKED
        response = self.open_stream("/pipe?path=/")
        self.assert_reads(response, b"first")
        service.peers[0].send(b"4\r\nlast\r\n0\r\n\r\n")
        self.assertEqual(response.read(), b"last")

    def test_only_a_response_that_completed_leaves_its_connection_to_the_pool(self):
        service = self.serve(limit=1, max_reply=100)
        service.script.update({"/large": build_response(RANDOM_BYTES), "/open": CHUNKED,
                               "/exact": build_response(RANDOM_BYTES[:65536])})
        for path, body in [("/large", RANDOM_BYTES), ("/exact", RANDOM_BYTES[:65536])] * 3:
            self.assertTrue(self.app.get(f"/pipe?path={path}").body == body)
        self.assertEqual(self.app.get("/count?path=/open&max_bytes=1").text, "5")
        self.assertEqual(len(service.peers), 1)
        self.assert_closed(service.peers[0])
        self.assertEqual(self.app.get("/pipe?path=/next").text, "/next")

    def test_a_body_that_fails_midway_never_looks_complete(self):
        service = self.serve()
        packed = gzip.compress(RANDOM_BYTES)
        for name, script in {
                "closed": send_then_close(CHUNKED),
                "short": send_then_close(build_response(RANDOM_BYTES)[:-1]),
                "half": send_then_close(HALF),
                "malformed": CHUNKED + b"x\r\n",
                "cut gzip": build_response(packed[:-1], "200 OK", "Content-Encoding: gzip"),
                "bad gzip": build_response(packed[:-8] + bytes(8), "200 OK",
                                           "Content-Encoding: gzip"),
        }.items():
            with self.subTest(name):
                service.script["/"] = script
                self.assert_broken(self.open_stream("/pipe?path=/"))
                self.assertEqual(self.app.get("/count?path=/").status, 502)

    def test_a_reset_is_not_the_end_of_a_body_with_no_length(self):
        self.serve().script["/"] = send_then_reset(b"HTTP/1.1 200 OK\r\n\r\nsome")
        self.assertEqual(self.app.get("/count?path=/").status, 502)

    def test_a_silent_upstream_times_out(self):
        service = self.serve()
        for service.script["/"] in CHUNKED, HALF:
            self.assert_broken(self.open_stream(f"/pipe?path=/&idle_ms={SHORT_MS}"))
            self.assert_closed(service.peers[-1])
        self.app.wait_for_log("request failed", "the body of GET service /: no response data")

    def test_a_client_that_disconnects_ends_the_call(self):
        service = self.serve()
        for method, service.script["/"] in itertools.product(["GET", "POST"], [CHUNKED, HALF]):
            with self.app.connect() as sock:
                sock.sendall(f"{method} /pipe?path=/ HTTP/1.1\r\nHost: test\r\n\r\n".encode())
                sock.recv(1, socket.MSG_PEEK)
            self.assert_closed(service.peers[-1])

    def test_a_client_that_stalls_pauses_the_upstream_and_is_dropped(self):
        service = self.serve({"server.write_timeout_ms": 300})
        before = read_memory_bytes(self.app, "VmHWM")
        for path in "/", "/sized":
            service.script[path] = send_large_body
            response = self.open_stream(f"/pipe?path={path}")
            self.assert_closed(service.peers[-1])
            self.assert_peak_within(before, 2 * MB)
            self.assert_broken(response)

    def test_slow_clients_concurrently_each_get_their_own_bytes(self):
        service = self.serve()
        bodies = [RANDOM_BYTES[number:] * 8 for number in range(4)]
        service.script.update({f"/{number}": build_response(body)
                               for number, body in enumerate(bodies)})
        responses = [self.open_stream(f"/pipe?path=/{number}") for number in range(len(bodies))]
        responses.pop().close()
        for start in range(0, 8 * MB, MB // 4):
            for response, body in zip(responses, bodies):
                self.assertTrue(response.read(MB // 4) == body[start:start + MB // 4])

    def test_headers_of_one_hop_stay_behind_even_if_named(self):
        self.serve().script["/"] = build_response(b"x", "200 OK", "Connection: x-hop", "X-Hop: 1",
                                                  "Keep-Alive: timeout=9", "Set-Cookie: a=b",
                                                  "ETag: \"1\"")
        headers = self.app.get("/pipe?path=/").headers
        self.assertEqual([headers.get(name) for name in ("X-Hop", "Keep-Alive", "Set-Cookie")],
                         [None] * 3)
        self.assertEqual((headers["ETag"], headers["Content-Length"]), ('"1"', "1"))

    def test_gzip_is_forwarded_if_requested_and_else_decoded_in_little_memory(self):
        packed = gzip.compress(bytes(32 * MB))
        self.serve().script["/"] = build_response(packed, "200 OK", "Content-Encoding: gzip")
        before = read_memory_bytes(self.app, "VmHWM")
        response = self.app.get("/pipe?path=/&coding=gzip")
        self.assertEqual((response.headers["Content-Encoding"], response.body), ("gzip", packed))
        response = self.app.get("/pipe?path=/")
        self.assertNotIn("Content-Encoding", response.headers)
        self.assertTrue(response.body == bytes(32 * MB))
        self.assert_peak_within(before, 2 * MB)


class Http2(PipeTest):
    def setUp(self):
        super().setUp()
        self.service = self.close_on_cleanup(Http2Upstream())
        self.service.script["/"] = lambda it: it.peer.send(it.encode_headers()
                                                           + it.encode_data(b"first", False))
        self.start(self.service.url(), protocol="http2")

    def test_a_reset_or_a_lost_connection_breaks_the_response(self):
        for fail in lambda it: it.fail(frames.NO_ERROR), lambda it: it.peer.shutdown_write():
            response = self.open_stream("/pipe?path=/")
            self.assert_reads(response, b"first")
            fail(self.service.requests[-1])
            self.assert_broken(response)

    def test_an_abandoned_response_resets_its_stream_alone(self):
        self.assertEqual(self.app.get("/count?path=/&max_bytes=1").text, "5")
        wait_until(lambda: self.service.requests[0].reset == frames.CANCEL, "the reset")
        self.assertEqual(self.app.get("/pipe?path=/next").text, "/next")
        self.assertEqual(len(self.service.peers), 1)
