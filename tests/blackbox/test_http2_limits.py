"""Bad, oversized and endless input ends its own stream or connection, with the right code."""
import frames as h2
from frames import (Http2Test, build_fields, encode_frame, encode_header_block, encode_headers,
                    encode_uint32)

GET = build_fields("GET /plaintext")
BAD_FRAMES = {
    "data on no stream": (h2.PROTOCOL_ERROR, encode_frame(h2.DATA, 0, b"x")),
    "an even stream": (h2.PROTOCOL_ERROR, encode_headers(2, encode_header_block(GET))),
    "a push": (h2.PROTOCOL_ERROR, encode_frame(h2.PUSH, 1, encode_uint32(2), h2.END_HEADERS)),
    "a stray continuation": (h2.PROTOCOL_ERROR,
                             encode_frame(h2.CONTINUATION, 1, encode_header_block(GET))),
    "a short ping": (h2.FRAME_SIZE_ERROR, encode_frame(h2.PING, 0, b"x")),
    "a large frame": (h2.FRAME_SIZE_ERROR,
                      encode_frame(h2.HEADERS, 1, bytes(h2.MAX_FRAME_SIZE + 1))),
    "an unknown index": (h2.COMPRESSION_ERROR, encode_headers(1, b"\xff\x7f")),
    "too wide a window": (h2.FLOW_CONTROL_ERROR,
                          encode_frame(h2.WINDOW, 0, encode_uint32(h2.MAX_WINDOW))),
}
MALFORMED = {
    "no path": GET[:3],
    "upper case": [*GET, ("X", "y")],
    "a line break": [*GET, ("x", "y\r\nz: w")],
    "a NUL": [*GET, ("x", "y\0z")],
    "a connection header": [*GET, ("transfer-encoding", "chunked")],
    "a length with no body": [*GET, ("content-length", "5")],
}
REFUSED = {
    "two hosts": (400, [*GET, ("host", "other")]),
    "a dot segment": (400, build_fields("GET /a/../b")),
    "an unknown method": (501, build_fields("BREW /")),
    "a tunnel": (501, [(":method", "CONNECT"), (":authority", "a.test:443")]),
    "a large head": (431, [*GET, ("x", "y" * 40000)]),
    "many headers": (431, [*GET, *[("x", "y")] * 300]),
}


class Limits(Http2Test):
    settings = {"server.max_streams": 8}

    def send_head(self, session, encoded):
        stream = session.allocate_stream_id()
        session.send(encode_headers(stream, encoded))
        return session.await_response(stream)

    def test_a_bad_frame_ends_its_connection_alone(self):
        unrelated_client = self.open_session()
        for name, (code, bad) in BAD_FRAMES.items():
            with self.subTest(name):
                session = self.open_session()
                session.send(bad)
                self.assertEqual(session.await_goaway_code(), code)
        self.assert_serves(unrelated_client)

    def test_a_malformed_request_is_reset_alone(self):
        session = self.open_session()
        for name, fields in MALFORMED.items():
            with self.subTest(name):
                self.assertEqual(self.send_head(session, encode_header_block(fields)).reset,
                                 h2.PROTOCOL_ERROR)
                self.assert_serves(session)

    def test_a_rejected_request_gets_the_reason(self):
        session = self.open_session()
        for name, (status, fields) in REFUSED.items():
            with self.subTest(name):
                response = self.send_head(session, encode_header_block(fields))
                self.assertEqual(response.status, status)
                self.assertTrue(response.body.startswith(b"%d " % status))
                self.assert_serves(session)

    def test_a_body_that_contradicts_its_length_is_reset(self):
        session = self.open_session()
        for body in b"four", b"six...":
            response = session.send_request("POST /", "content-length: 5", body=body)
            self.assertEqual((response.status, response.reset), (None, h2.PROTOCOL_ERROR))

    def test_a_head_that_inflates_hugely_is_reset(self):
        session, newest_entry = self.open_session(), b"\xbe"
        bomb = (encode_header_block(GET) + encode_header_block([("x", "y" * 4000)], indexed=True)
                + newest_entry * 10000)
        self.assertEqual(self.send_head(session, bomb).reset, h2.ENHANCE_YOUR_CALM)
        self.assert_serves(session)

    def test_streams_past_the_limit_are_not_served(self):
        session = self.open_session()
        self.assertEqual(session.settings[h2.MAX_STREAMS], 8)
        for _ in range(8):
            session.start("GET /wait?ms=40000")
        extra = session.start("GET /plaintext")
        self.assertEqual(session.await_goaway_code(), h2.PROTOCOL_ERROR)
        self.assertIsNone(session.streams[extra].status)

    def test_floods_are_aborted(self):
        waiting = encode_header_block(build_fields("GET /wait?ms=40000"))
        floods = {
            "resets": b"".join(encode_headers(each, waiting)
                               + encode_frame(h2.RESET, each, encode_uint32(h2.CANCEL))
                               for each in range(1, 10000, 2)),
            "continuations": encode_frame(h2.HEADERS, 1, encode_header_block(GET))
            + encode_frame(h2.CONTINUATION, 1) * 100,
            "pings": encode_frame(h2.PING, 0, bytes(8)) * 10000,
            "settings": encode_frame(h2.SETTINGS) * 10000,
            "priorities": encode_frame(h2.PRIORITY, 1, encode_uint32(0) + b"\1") * 10000,
            "empty data": encode_headers(1, encode_header_block(build_fields("POST /")),
                                         False) + encode_frame(h2.DATA, 1) * 10000,
        }
        for name, flood in floods.items():
            with self.subTest(name):
                session = self.open_session()
                session.send(flood)
                self.assertEqual(session.await_goaway_code(), h2.ENHANCE_YOUR_CALM)
        self.assert_serves(self.open_session())

    def test_resets_that_the_client_provokes_are_a_flood_too(self):
        session = self.open_session()
        while not session.goaways and session.next_id < 100000:
            session.send(*(encode_headers(session.allocate_stream_id(),
                                          encode_header_block(GET[:3])) for _ in range(8)))
            session.read_until(lambda: session.goaways
                               or session.streams[session.next_id - 2].reset)
        self.assertEqual(session.await_goaway_code(), h2.ENHANCE_YOUR_CALM)

    def test_resets_among_useful_requests_are_no_flood(self):
        session = self.open_session()
        for _ in range(1200):
            session.send(encode_frame(h2.RESET, session.start("GET /wait?ms=40000"),
                                      encode_uint32(h2.CANCEL)))
            self.assert_serves(session)
