"""Every way that a server may frame a response."""
import gzip
import time
import zlib

from calls import ClientTest, make_pattern
from upstream import build_response, send_then_close

OK = b"HTTP/1.1 200 OK\r\n"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n"
HELLO = gzip.compress(b"hello")


def encode_chunks(*chunks):
    return b"".join(b"%x\r\n%s\r\n" % (len(chunk), chunk) for chunk in [*chunks, b""])


def send_bytewise(data):
    def send(request):
        for byte in data:
            request.peer.send(bytes([byte]))
            time.sleep(0.0005)  # makes separate reads likely; nothing depends on it
    return send


class Framing(ClientTest):
    def setUp(self):
        super().setUp()
        self.service = self.serve()

    def check(self, action, body=b"hello", kept=True, **options):
        self.service.script["/"] = action
        result = self.call(**options)
        self.assert_body(result, body)
        self.assert_works()
        first, second = self.service.requests[-2:]
        self.assertEqual(first.peer is second.peer, kept)
        return result

    def check_whole_and_bytewise(self, data, **options):
        self.check(data, **options)
        return self.check(send_bytewise(data), **options)

    def test_a_length_ends_the_body(self):
        self.check_whole_and_bytewise(build_response(b"hello"))
        self.check_whole_and_bytewise(build_response(), body=b"")
        self.check(OK + b"content-LENGTH:\t005 \r\n\r\nhello")

    def test_chunks_are_joined(self):
        self.check_whole_and_bytewise(CHUNKED + encode_chunks(b"he", b"llo"))
        self.check(CHUNKED + encode_chunks(), b"")
        self.check(CHUNKED + b"00A\r\n0123456789\r\n000\r\n\r\n", b"0123456789")

    def test_chunk_extensions_and_trailers_are_dropped(self):
        result = self.check_whole_and_bytewise(
            CHUNKED + b'2;a=b\r\nhe\r\n3 ; c = "d\\";" ;e\r\nllo\r\n0;f\r\nSum: 1\r\nG:\r\n\r\n')
        self.assertNotIn("Sum", result.headers)

    def test_a_body_with_no_length_ends_at_the_close(self):
        self.check(send_then_close(OK + b"\r\nhello"), kept=False)
        self.check(send_then_close(OK + b"\r\n"), b"", kept=False)
        self.check(send_then_close(b"HTTP/1.0 200 OK\r\n\r\nhello"), kept=False)

    def test_large_bodies_arrive_intact_in_each_framing(self):
        body = make_pattern(3_000_000)
        self.check(build_response(body), body)
        self.check(CHUNKED + encode_chunks(*(body[i:i + 9973] for i in range(0, len(body), 9973))),
                   body)
        self.check(send_then_close(OK + b"\r\n" + body), body, kept=False)
        self.check(build_response(gzip.compress(body), "200 OK", "Content-Encoding: gzip"), body)

    def test_http_1_0_is_kept_alive_only_if_it_is_requested(self):
        head = b"HTTP/1.0 200 OK\r\nContent-Length: 5\r\n"
        self.check(head + b"\r\nhello", kept=False)
        self.check(head + b"Connection: Keep-Alive\r\n\r\nhello")

    def test_connection_close_is_honored(self):
        self.check(build_response(b"hello", "200 OK", "Connection: x, Close"), kept=False)

    def test_a_connection_is_not_used_past_the_servers_keep_alive_limit(self):
        self.check(build_response(b"hello", "200 OK", "Keep-Alive: timeout=0, max=5"), kept=False)
        self.check(build_response(b"hello", "200 OK", "Keep-Alive: timeout=60"))

    def test_interim_responses_are_skipped(self):
        result = self.check_whole_and_bytewise(
            b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n"
            b"HTTP/1.1 199 Other\r\n\r\n" + build_response(b"hello"))
        self.assertEqual((result.code, result.headers), (200, {"Content-Length": "5"}))

    def test_head_204_and_304_end_at_their_headers_whatever_those_say(self):
        for method, code in [("HEAD", 200), ("GET", 204), ("GET", 304)]:
            for header in ["", "Content-Length: 0\r\n", "Content-Length: 99999999999\r\n",
                           "Transfer-Encoding: chunked\r\n", "Content-Encoding: br\r\n"]:
                with self.subTest(method=method, code=code, header=header):
                    data = f"HTTP/1.1 {code} X\r\n{header}\r\n".encode()
                    self.assertEqual(self.check(data, b"", method=method).code, code)

    def test_the_reason_phrase_may_be_missing_or_not_ascii(self):
        for line in [b"HTTP/1.1 200", b"HTTP/1.1 200 ", b"HTTP/1.1 200 Tr\xe8s\tbien"]:
            with self.subTest(line):
                self.check_whole_and_bytewise(line + b"\r\nContent-Length: 5\r\n\r\nhello")

    def test_a_folded_header_becomes_one_line(self):
        result = self.check_whole_and_bytewise(build_response(b"hello", "200 OK",
                                                              "A: b\r\n c\r\n\td", "E:"))
        self.assertEqual(result.headers["A"].split(), ["b", "c", "d"])
        self.assertEqual(result.headers["E"], "")

    def test_an_offer_to_upgrade_is_ignored(self):
        self.check(build_response(b"hello", "200 OK", "Upgrade: h2", "Connection: Upgrade"))

    def test_compressed_content_is_decoded(self):
        for coding, data in [("gzip", HELLO), ("X-GZIP", HELLO), ("identity", b"hello"),
                             ("deflate", zlib.compress(b"hello")),
                             ("gzip", gzip.compress(b"he") + gzip.compress(b"llo"))]:
            with self.subTest(coding):
                self.check_whole_and_bytewise(build_response(data, "200 OK",
                                                             f"Content-Encoding: {coding}"))
        self.check(build_response(b"", "200 OK", "Content-Encoding: gzip"), b"")

    def test_gzip_is_decoded_as_a_transfer_coding(self):
        self.check_whole_and_bytewise(
            OK + b"Transfer-Encoding: gzip, chunked\r\n\r\n" + encode_chunks(HELLO[:7], HELLO[7:]))
        self.check(send_then_close(OK + b"Transfer-Encoding: gzip\r\n\r\n" + HELLO), kept=False)

    def test_a_coding_that_the_caller_requested_is_left_to_it(self):
        self.check(build_response(b"hello", "200 OK", "Content-Encoding: br"),
                   headers={"Accept-Encoding": "br"})
