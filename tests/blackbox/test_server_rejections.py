"""Bad input and limits: each gets its status, and affects no other connection."""
from raw_http import RawConnection, ServerTest, build_request, encode_chunks

CHUNKED = "Transfer-Encoding: chunked"
START = build_request("POST /", CHUNKED)

BAD = {
    "noise": (400, b"\x16\x03\x01\x02\x00"),
    "prose": (400, b"this is not a request\r\n\r\n"),
    "no version": (400, b"GET /\r\n\r\n"),
    "two spaces": (400, build_request("GET  /")),
    "another protocol": (400, build_request("OPTIONS /", version="RTSP/1.0")),
    "bare LF": (400, b"GET / HTTP/1.1\nHost: a\n\n"),
    "bare LF after a header": (400, build_request("GET /", "A: b\nC: d")),
    "bare LF after an empty header": (400, build_request("GET /", "A:\nC: d")),
    "bare CR": (400, build_request("GET /", "A: b\rC: d")),
    "NUL in a header": (400, build_request("GET /", "A: b\0c")),
    "folded header": (400, build_request("GET /", "A: b", " c")),
    "blank before the first header": (400, b"GET / HTTP/1.1\r\n Host: a\r\n\r\n"),
    "header with no name": (400, build_request("GET /", ": b")),
    "header with no colon": (400, build_request("GET /", "A")),
    "space before a colon": (400, build_request("GET /", "A : b")),
    "space after Content-Length": (400, build_request("POST /", "Content-Length : 5") + b"hello"),
    "space after Transfer-Encoding": (400, build_request("POST /", "Transfer-Encoding : chunked")),
    "no Host": (400, b"GET / HTTP/1.1\r\n\r\n"),
    "two Hosts": (400, build_request("GET /", "Host: test")),
    "bad Host": (400, b"GET / HTTP/1.1\r\nHost: a/b\r\n\r\n"),
    "raw UTF-8 in the URL": (400, build_request("GET /caf\xc3\xa9")),
    "tab in the URL": (400, build_request("GET /a\tb")),
    "fragment": (400, build_request("GET /#a")),
    "dot segment": (400, build_request("GET /a/../plaintext")),
    "encoded dot segment": (400, build_request("GET /a/%2e%2E/plaintext")),
    "relative target": (400, build_request("GET plaintext")),
    "asterisk without OPTIONS": (400, build_request("GET *")),
    "user in the URL": (400, build_request("GET http://me@a.test/")),
    "another scheme": (400, build_request("GET ftp://a.test/")),
    "two lengths": (400, build_request("POST /", "Content-Length: 1", body=b"ab")),
    "list of lengths": (400, build_request("POST /", "Content-Length: 1, 1")),
    "signed length": (400, build_request("POST /", "Content-Length: +1")),
    "negative length": (400, build_request("POST /", "Content-Length: -1")),
    "empty length": (400, build_request("POST /", "Content-Length:")),
    "length with a space": (400, build_request("POST /", "Content-Length: 1 1")),
    "length past 63 bits": (400, build_request("POST /", f"Content-Length: {2**63}")),
    "length past 64 bits": (400, build_request("POST /", f"Content-Length: {2**64 + 1}")),
    "chunked and a length": (400, build_request("POST /", CHUNKED, body=encode_chunks())),
    "a length and chunked": (400, build_request("POST /", "Content-Length: 5",
                                                CHUNKED) + encode_chunks()),
    "chunked twice": (400, build_request("POST /", CHUNKED, CHUNKED) + encode_chunks()),
    "chunked not last": (400, build_request("POST /", CHUNKED + ", gzip") + encode_chunks()),
    "no coding": (400, build_request("POST /", "Transfer-Encoding:")),
    "chunked in HTTP/1.0": (400,
                            build_request("POST /", CHUNKED, version="HTTP/1.0") + encode_chunks()),
    "chunk size not hexadecimal": (400, START + b"0x1\r\na\r\n0\r\n\r\n"),
    "chunk size overflowing": (400, START + b"10000000000000001\r\na\r\n0\r\n\r\n"),
    "chunk too long": (400, START + b"1\r\nab\r\n0\r\n\r\n"),
    "bare LF in a chunk's line": (400, START + b"1;a\nb\r\na\r\n0\r\n\r\n"),
    "request in place of trailers": (400, START + b"0\r\n"),
    "unknown expectation": (417, build_request("POST /", "Expect: miracles", body=b"a")),
    "unknown method": (501, build_request("BREW /")),
    "unknown coding": (501,
                       build_request("POST /", "Transfer-Encoding: br, chunked") + encode_chunks()),
    "tunnel": (501, build_request("CONNECT a.test:443")),
    "tunnel to a path": (501, build_request("CONNECT /")),
    "HTTP/2.0": (505, build_request("GET /", version="HTTP/2.0")),
}


class BadInput(ServerTest):
    def test_each_kind_gets_its_status_and_ends_only_its_own_connection(self):
        unrelated_client = self.connect(build_request("POST /", body=b"undisturbed")[:-5])
        for name, (status, request) in BAD.items():
            with self.subTest(name), RawConnection(self.app) as conn:
                conn.send(build_request("GET /") + request + build_request("GET /plaintext"))
                self.assert_response(conn.read(), 200, b"OK")
                self.assert_last_response(conn, status)
        self.assert_response(unrelated_client.send_request(b"urbed"), 200, b"undisturbed")

    def test_a_request_that_is_truncated_is_not_handled(self):
        for request in [b"GET / HT", build_request("POST /", body=b"abc")[:-1],
                        START + b"1\r\na\r\n"]:
            conn = self.connect(request)
            conn.half_close()
            self.assert_last_response(conn, 400)


def build_head_of_size(size):
    return build_request("GET /", "A: " + "a" * (size - len(build_request("GET /", "A: "))))


class Limits(ServerTest):
    settings = {"server.max_head": 4096, "server.max_body": 1000}

    def assert_limit(self, request_of, limit, far_over, status):
        self.assertEqual(self.connect().send_request(request_of(limit)).status, 200)
        for size in [limit + 1, far_over]:
            self.assert_last_response(self.connect(request_of(size)), status)

    def test_the_head_is_limited(self):
        self.assert_limit(build_head_of_size, 4096, 5_000_000, 431)

    def test_a_long_url_is_named_as_such(self):
        self.assertEqual(self.app.get("/?" + "a" * 3900).status, 200)
        for size in [4096, 5_000_000]:
            self.assert_last_response(self.connect(build_request("GET /?" + "a" * size)), 414)

    def test_headers_are_limited_in_number(self):
        self.assert_limit(lambda n: build_request("GET /", *["A: b"] * (n - 1)), 256, 100_000, 431)

    def test_a_sized_body_is_limited_and_its_sender_can_read_the_rejection(self):
        self.assert_limit(lambda n: build_request("POST /", body=bytes(n)), 1000, 30_000_000, 413)

    def test_a_chunked_body_is_limited(self):
        self.assert_limit(lambda n: START + encode_chunks(b"a", bytes(n - 1)), 1000, 30_000_000,
                          413)

    def test_chunk_extensions_and_trailers_are_limited(self):
        for form in [b"1;%s\r\na\r\n0\r\n\r\n", b"0\r\nA: %s\r\n\r\n"]:
            self.assertEqual(self.connect().send_request(START + form % (b"a" * 16_000)).status,
                             200)
            self.assert_last_response(self.connect(START + form % (b"a" * 5_000_000)), 431)

    def test_a_body_sent_to_no_route_gets_the_routers_response_whatever_its_size(self):
        for size in [1001, 30_000_000]:
            self.assert_last_response(
                self.connect(build_request("POST /nowhere", body=bytes(size))), 404)
        self.assert_last_response(
            self.connect(build_request("POST /json", CHUNKED) + encode_chunks(bytes(9**7))), 405)


class DefaultLimits(ServerTest):
    def test_large_cookies_fit(self):
        self.assertEqual(self.connect().send_request(build_head_of_size(32 * 1024)).status, 200)

    def test_a_body_may_have_16_mebibytes(self):
        self.assertEqual(self.app.request("POST", "/inspect", bytes(16 << 20)).status, 200)
        self.assertEqual(self.app.request("POST", "/inspect", bytes((16 << 20) + 1)).status, 413)

    def test_fields_are_limited_in_number(self):
        form = {"Content-Type": "application/x-www-form-urlencoded"}
        for count, status in [(10_000, 200), (10_001, 400), (1_000_000, 400)]:
            response = self.app.request("POST", "/inspect", "a=1&" * count, form)
            self.assertEqual(response.status, status)

    def test_json_is_limited_in_depth(self):
        for depth, status in [(100, 200), (1_000_000, 400)]:
            response = self.app.request("POST", "/json-echo", "[" * depth + "]" * depth)
            self.assertEqual(response.status, status)
