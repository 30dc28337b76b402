"""Truncated, malformed and oversized responses."""
import gzip
import threading

from calls import SHORT_MS, ClientTest, make_pattern
from harness import TIMEOUT_SECONDS
from upstream import build_response, hang, send_then_close, send_then_reset

OK = b"HTTP/1.1 200 OK\r\n"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n"
HELLO = gzip.compress(b"hello")
MAX_RESPONSE_SIZE = 100_000


def build_gzip_response(data):
    return build_response(data, "200 OK", "Content-Encoding: gzip")


class BadResponses(ClientTest):
    def setUp(self):
        super().setUp()
        # With a limit of one, a leaked slot stops the next call.
        self.service = self.serve(limit=1, max_reply=MAX_RESPONSE_SIZE)

    def check(self, action, status, message_part=""):
        self.service.script["/"] = action
        self.assert_failed(self.call(), status, message_part)
        self.assert_works()

    def check_each(self, responses, status):
        for data in responses:
            with self.subTest(data[:100]):
                self.check(data, status)

    def test_a_response_truncated_at_any_byte_fails(self):
        samples = [build_response(b"hello"),
                   CHUNKED + b"2;a\r\nhe\r\n3\r\nllo\r\n0\r\nA: b\r\n\r\n",
                   b"HTTP/1.1 100 Continue\r\n\r\n" + build_gzip_response(HELLO)]
        for sample in samples:
            for size in range(len(sample)):
                for cut in send_then_close, send_then_reset:
                    with self.subTest(sent=sample[:size], cut=cut.__name__):
                        self.service.script["/"] = cut(sample[:size])
                        self.assert_failed(self.call(), "OW_DISCONNECTED")
        self.assert_works()

    def test_a_reset_does_not_end_a_body_that_runs_until_the_close(self):
        self.check(send_then_reset(OK + b"\r\nhel"), "OW_DISCONNECTED")

    def test_a_complete_response_counts_though_a_reset_follows(self):
        self.service.script["/"] = send_then_reset(build_response(b"hello"))
        self.assert_body(self.call(), b"hello")

    def test_the_deadline_fires_wherever_the_response_stalls(self):
        for sent in [b"", OK, build_response(b"hello")[:-1], CHUNKED + b"1\r\na\r\n",
                     OK + b"\r\nhello", b"HTTP/1.1 102 Processing\r\n\r\n"]:
            with self.subTest(sent):
                self.service.script["/"] = sent
                self.assert_failed(self.call(timeout_ms=SHORT_MS * 2), "OW_TIMEOUT")
        self.assert_works()

    def test_bytes_after_a_response_never_reach_another_call(self):
        for first in [build_response(), CHUNKED + b"0\r\n\r\n", b"HTTP/1.1 204 No Content\r\n\r\n"]:
            with self.subTest(first):
                self.service.script["/"] = first + build_response(b"stray")
                self.assert_body(self.call(), b"")
                self.assert_works()

    def test_bytes_after_a_large_response_never_reach_a_waiting_call(self):
        service = self.serve(limit=1, queue=1, wait_ms=60_000)
        service.script["/first"] = hang
        first = self.begin_call("/first")
        peer = service.wait_for_request("/first").peer
        queued = self.begin_queued_call("/second")
        peer.send(build_response(make_pattern(20_000))
                  + build_response(b"stray"))  # one segment, and two reads
        self.assert_body(first.result(), make_pattern(20_000))
        self.assert_body(queued.result(), b"/second")

    def test_bytes_on_an_idle_connection_close_it(self):
        self.assert_works()
        self.service.peers[0].send(build_response(b"stray"))
        self.assert_closed(self.service.peers[0])
        self.assert_works()

    def test_ambiguous_framing_is_rejected(self):
        self.check_each([OK + headers + b"\r\n\r\n0\r\n\r\n" for headers in [
            b"Content-Length: 5\r\nContent-Length: 4", b"Content-Length: 5, 4",
            b"Content-Length: 5\r\nTransfer-Encoding: chunked",
            b"Transfer-Encoding: chunked\r\nContent-Length: 5",
            b"Content-Length: -5", b"Content-Length: +5", b"Content-Length: 0x5",
            b"Content-Length:", b"Content-Length : 5", b"Content-Length: " + b"9" * 30,
            b"Transfer-Encoding: chunked, chunked", b"Transfer-Encoding: chunked, gzip",
            b"Transfer-Encoding: rot13, chunked"]], "OW_BAD_REPLY")
        self.check(CHUNKED.replace(b"1.1", b"1.0") + b"0\r\n\r\n", "OW_BAD_REPLY")

    def test_a_malformed_head_is_rejected(self):
        self.check_each([head + b"\r\nContent-Length: 0\r\n\r\n" for head in [
            b"SSH-2.0-OpenSSH", b"HTTP/2.0 200 OK", b"HTTP/1.1 20 OK", b"HTTP/1.1 2000 OK",
            b"HTTP/1.1 099 OK", b"HTTP/1.1 OK", b"HTTP/1.1 101 Switching Protocols",
            OK + b"No colon", OK + b": a", OK + b"A: b\0c", OK + b"A: b\rc"]], "OW_BAD_REPLY")

    def test_malformed_chunks_are_rejected(self):
        self.check_each([CHUNKED + body + b"\r\n0\r\n\r\n" for body in [
            b"g\r\na", b"-1\r\na", b"\r\na", b"1\na", b"1\r\nab", b"f" * 17 + b"\r\na",
            b"0\r\nNo colon"]], "OW_BAD_REPLY")

    def test_corrupt_or_truncated_gzip_is_rejected(self):
        wrong_sum = HELLO[:-8] + b"\0\0\0\0" + HELLO[-4:]
        cuts = [HELLO[:size] for size in range(1, len(HELLO))]
        self.check_each(map(build_gzip_response, [b"hello", wrong_sum, HELLO + b"junk", *cuts]),
                        "OW_BAD_REPLY")

    def test_a_coding_that_was_not_requested_is_rejected(self):
        self.check(build_response(b"a", "200 OK", "Content-Encoding: br"), "OW_BAD_REPLY",
                   "did not offer")

    def test_a_body_may_reach_the_limit_but_not_pass_it(self):
        body = b"a" * MAX_RESPONSE_SIZE
        for data in build_response(body), build_gzip_response(gzip.compress(body)):
            self.service.script["/"] = data
            self.assert_body(self.call(), body)
        body += b"a"
        self.check_each([build_response(body)[:100], OK + b"\r\n" + body, build_gzip_response(
            gzip.compress(body)), CHUNKED + b"%x\r\n" % len(body) + body], "OW_REPLY_TOO_LARGE")

    def test_a_gzip_bomb_is_rejected_before_its_end(self):
        bomb = build_gzip_response(gzip.compress(bytes(20_000_000)))
        self.check(bomb[:-1], "OW_REPLY_TOO_LARGE")

    def test_endless_headers_and_trailers_are_rejected(self):
        self.check_each([OK + b"A: " + b"a" * 70_000, OK + b"A: b\r\n" * 300,
                         CHUNKED + b"0\r\n" + b"A: b\r\n" * 5000], "OW_REPLY_TOO_LARGE")

    def test_an_early_response_ends_a_large_upload(self):
        rejection = build_response(b"too large", "413 Content Too Large")
        finished = threading.Event()
        self.addCleanup(finished.set)
        self.service.early.add("/")
        for action in [lambda request: (request.peer.send(rejection),
                                        finished.wait(TIMEOUT_SECONDS)),
                       send_then_close(rejection), send_then_reset(rejection)]:
            self.service.script["/"] = action
            self.assert_body(self.call(size=16_000_000, expect=413), b"too large")
            self.assert_works()
