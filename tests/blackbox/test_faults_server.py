"""Whichever allocation or system call fails, the request fails cleanly and the next succeeds."""
import gzip
import http.client
import itertools
import json
from contextlib import closing

from faults import WITH_OPENSSL, Fault, FaultTest, Rejected, make_exchange, summarize_response
from frames import Session
from harness import TIMEOUT_SECONDS
from raw_http import SANITIZED, RawConnection
from sessions import get_cookie
from uploads import END, TYPE, encode_part, make_random_bytes
from ws_frames import (BINARY, CLOSE, MORE, PING, TEXT, build_handshake, encode_close_payload,
                       encode_frame)

JSON = {"Content-Type": "application/json"}
FORM = {"Content-Type": "application/x-www-form-urlencoded"}
DOCUMENT = {"list": [1, 2.5, "é" * 3000, None], "object": {"key": True}}
GOT = json.dumps({"got": DOCUMENT}, separators=",:", ensure_ascii=False).encode()


class Actions(FaultTest):
    def test_plaintext(self):
        self.sweep(make_exchange("GET", "/plaintext"), b"Hello, World!")

    def test_the_first_request_of_a_process(self):
        faults = [Fault.CALL] if SANITIZED else [Fault.CALL, Fault.ALLOCATION]  # it starts slowly
        self.sweep(make_exchange("POST", "/blocking", "1", JSON), b'{"got":1}', faults, cold=True)

    def test_a_connection_that_goes_to_another_loop(self):
        self.settings["server.loops"] = 2
        self.sweep(make_exchange("GET", "/plaintext"), b"Hello, World!")

    def test_a_body(self):
        self.sweep(make_exchange("POST", "/echo?echo=a+b", make_random_bytes(100_000)),
                   make_random_bytes(100_000))

    def test_a_body_in_chunks(self):
        self.sweep(make_exchange("POST", "/echo?echo=a", [make_random_bytes(30_000)] * 3),
                   make_random_bytes(30_000) * 3)

    def test_json(self):
        self.sweep(make_exchange("POST", "/json", json.dumps(DOCUMENT), JSON), GOT)

    def test_a_pair(self):
        self.sweep(make_exchange("GET", "/pair"), b"words")

    def test_a_blocking_action(self):
        self.sweep(make_exchange("POST", "/blocking", json.dumps(DOCUMENT), JSON), GOT)

    def test_a_page(self):
        self.sweep(make_exchange("POST", "/page", "name=Ada&age=36", FORM),
                   b"<p>&lt;first&gt; &lt;second&gt;</p><li>0</li><li>1</li><li>2</li>"
                   b'<input value="Dear Ada">')

    def test_a_session(self):
        def exchange(app):
            signed_in = app.request("POST", "/sign-in")
            summarize_response(signed_in)
            return summarize_response(app.get("/session", {"Cookie": get_cookie(signed_in)}))
        self.sweep(exchange, b'["ada","tea"]', WITH_OPENSSL)

    def test_compression(self):
        def exchange(app):
            *head, body = summarize_response(app.request("POST", "/gzip", json.dumps(DOCUMENT),
                                                         {"Accept-Encoding": "gzip", **JSON}))
            return *head, gzip.decompress(body)
        self.sweep(exchange, GOT)


class Files(FaultTest):
    def setUp(self):
        super().setUp()
        self.names = map(str, itertools.count())

    def sweep_upload(self, size):
        def exchange(app):
            name = next(self.names)
            body = encode_part("name", name.encode()) + encode_part("file", make_random_bytes(size),
                                                                    "f") + END
            try:
                return summarize_response(app.request("POST", "/upload", body,
                                                      {"Content-Type": TYPE}))
            finally:
                self.saved.append(self.directory / name)
        self.saved = []
        self.sweep(exchange, make_random_bytes(size))
        self.assertEqual({file.read_bytes() for file in self.saved if file.exists()},
                         {make_random_bytes(size)})

    def test_an_upload_in_memory(self):
        self.sweep_upload(1000)

    def test_an_upload_that_is_spooled(self):
        self.settings["upload.spool_over"] = "1K"
        self.sweep_upload(100_000)

    def test_writing_a_file(self):
        self.sweep(make_exchange("POST", "/store", make_random_bytes(1000)),
                   make_random_bytes(1000))
        self.assertEqual({file.name for file in self.directory.iterdir()}, {"page.html", "stored"})

    def sweep_static_file(self, size):
        def exchange(app):
            name = next(self.names)  # which no cache has
            (self.directory / name).hardlink_to(self.directory / "file")
            return summarize_response(app.get(f"/static/{name}"))
        (self.directory / "file").write_bytes(make_random_bytes(size))
        self.sweep(exchange, make_random_bytes(size))

    def test_a_small_static_file(self):
        self.sweep_static_file(1000)

    def test_a_large_static_file(self):
        self.sweep_static_file(100_000)


class Streams(FaultTest):
    def test_a_stream_in_both_directions(self):
        self.sweep(make_exchange("POST", "/stream", make_random_bytes(50_000)),
                   make_random_bytes(50_000))

    def test_events_and_a_topic(self):
        expected = b"event: hello\ndata: joined\n\nid: 1\ndata: two\ndata: lines\n\n"

        def exchange(app):
            with closing(http.client.HTTPConnection(app.host, app.port,
                                                    TIMEOUT_SECONDS)) as connection:
                connection.request("GET", "/events")
                with connection.getresponse() as response:
                    response.body = response.read(len(expected))
                    return summarize_response(response)
        self.sweep(exchange, expected)

    def test_a_websocket(self):
        sent = [encode_frame(TEXT, b"one"),
                encode_frame(BINARY, make_random_bytes(5000), False) + encode_frame(MORE, b"end"),
                encode_frame(PING, b"ping"), encode_frame(CLOSE, encode_close_payload(4000))]
        expected = [b"\x81\x03one", b"\x82\x7e\x13\x8b" + make_random_bytes(5000) + b"end",
                    b"\x8a\x04ping", b"\x88\x02" + encode_close_payload(4000)]

        def exchange(app):
            with RawConnection(app) as conn:
                conn.send(build_handshake("/ws", {"Sec-WebSocket-Protocol": "echo"}))
                if not conn.await_response():
                    raise Rejected("the connection ended")
                head, got = summarize_response(conn.read()), b""
                for message, response in zip(sent, expected):
                    conn.send(message)
                    got += (chunk := conn.read_bytes(len(response)))
                    if len(chunk) < len(response) or chunk[2:4] == encode_close_payload(1011):
                        raise Rejected("the WebSocket was closed")
            return *head, got
        self.sweep(exchange, b"".join(expected))


class Http2(FaultTest):
    @staticmethod
    def make_exchange(*requests):
        """Returns an exchange that sends the requests together, each a request line and a body."""
        def exchange(app):
            with Session(app) as session:
                streams = [session.start(line, end=not body) for line, body in requests]
                for stream, (_, body) in zip(streams, requests):
                    if body:
                        session.write(stream, body)
                responses = [session.await_response(stream) for stream in streams]
            if not all(response.ended for response in responses):
                raise Rejected("a stream was reset")
            return [*map(summarize_response, responses),
                    b"".join(response.body for response in responses)]
        return exchange

    def test_two_requests_on_a_connection(self):
        self.sweep(self.make_exchange(("POST /echo?echo=a", make_random_bytes(40_000)),
                                      ("GET /pair", None)), make_random_bytes(40_000) + b"words")

    def test_a_stream_and_a_file(self):
        self.kept = 1  # the file's copy in memory
        (self.directory / "file").write_bytes(make_random_bytes(40_000))
        self.sweep(self.make_exchange(("POST /stream", b"words"), ("GET /static/file", None)),
                   b"words" + make_random_bytes(40_000))
