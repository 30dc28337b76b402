"""Slow and stalled HTTP/2 clients, and connections that are open when the server stops."""
import signal
import struct
import tempfile
from pathlib import Path

import frames as h2
from frames import (Http2Test, Session, build_fields, encode_frame, encode_header_block,
                    encode_uint32)
from harness import App, wait_until
from raw_http import SANITIZED, count_descriptors, read_memory_bytes
from uploads import MB


class Stalls(Http2Test):
    @classmethod
    def setUpClass(cls):
        directory = cls.enterClassContext(tempfile.TemporaryDirectory())
        with Path(directory, "huge").open("wb") as file:
            file.truncate(1000 * MB)
        cls.app = App("probe", {"server.read_timeout_ms": 500, "server.write_timeout_ms": 500},
                      env={"STATIC_DIR": directory})
        cls.addClassCleanup(cls.app.stop)

    def test_a_zero_window_loses_its_own_stream(self):
        session = self.open_session(window=100)
        response = session.send_request("GET /static/huge")
        self.assertEqual((len(response.body), response.ended, response.reset),
                         (100, False, h2.CANCEL))
        self.assert_serves(session)

    def test_a_client_that_stops_reading_costs_little_and_is_dropped(self):
        session = self.open_session()
        session.send_request("HEAD /static/huge")
        before, held = read_memory_bytes(self.app, "VmHWM"), count_descriptors(self.app)
        streams = [session.start("GET /static/huge") for _ in range(20)]
        session.read_until(lambda: all(session.streams[each].status for each in streams))
        wait_until(lambda: count_descriptors(self.app) < held, "the socket and files to be closed")
        if not SANITIZED:
            self.assertLess(read_memory_bytes(self.app, "VmHWM") - before, 10 * MB)

    def test_a_stalled_body_gets_408(self):
        session = self.open_session()
        self.assertEqual(session.await_response(session.start("POST /", end=False)).status, 408)
        self.assert_serves(session)

    def test_a_stalled_head_ends_the_connection(self):
        session = self.open_session()
        self.assert_serves(session)
        session.send(encode_frame(h2.HEADERS, session.allocate_stream_id(),
                                  encode_header_block(build_fields("GET /"))))
        self.assertEqual(session.await_goaway_code(), h2.ENHANCE_YOUR_CALM)

    def test_an_idle_connection_is_closed_gracefully(self):
        with App("probe", {"server.idle_timeout_ms": 50}) as app, Session(app) as session:
            self.assert_response(session.send_request("GET /wait?ms=200"), 200, b"done")
            self.assertEqual(session.await_goaway_code(), h2.NO_ERROR)

    def test_a_response_follows_its_window(self):
        session = self.open_session(self.enterContext(App("probe")), window=0)
        stream = session.start("GET /plaintext")
        for sent in range(1, 14):
            session.send(encode_frame(h2.WINDOW, stream, encode_uint32(1)))
            session.read_until(lambda: len(session.streams[stream].body) == sent)
        self.assert_response(session.await_response(stream), 200, b"Hello, World!")

    def test_a_long_response_does_not_block_a_later_one(self):
        session = self.open_session(self.enterContext(App("probe")), window=0)
        long = session.start("POST /", end=False)
        session.write(long, bytes(MB))
        short = session.start("GET /plaintext")
        session.read_until(lambda: session.streams[long].status and session.streams[short].status)
        session.send(encode_frame(h2.SETTINGS, 0,
                                  struct.pack(">HI", h2.INITIAL_WINDOW, h2.MAX_WINDOW)))
        session.await_response(short)
        self.assertFalse(session.streams[long].ended)

    def test_a_request_that_crosses_the_first_goaway_is_served(self):
        app = App("probe")
        self.addCleanup(app.kill)
        with Session(app) as session:
            earlier = session.start("POST /", end=False)
            session.sync()
            app.process.send_signal(signal.SIGTERM)
            session.read_until(lambda: session.pings)
            crossing = session.start("GET /plaintext")
            session.send(encode_frame(h2.PING, 0, session.pings[0], h2.ACK))
            session.read_until(lambda: len(session.goaways) == 2)
            self.assertEqual(session.goaways,
                             [(h2.MAX_WINDOW, h2.NO_ERROR), (crossing, h2.NO_ERROR)])
            session.write(earlier, b"late")
            self.assertEqual(session.await_goaway_code(), h2.NO_ERROR)
            self.assert_response(session.streams[earlier], 200, b"late")
            self.assert_response(session.streams[crossing], 200, b"Hello, World!")
        self.assertEqual(app.wait(), 0)

    def test_a_silent_client_does_not_block_a_stop(self):
        with App("probe") as app:
            session = self.open_session(app)
            self.assert_serves(session)
        self.assertEqual(session.await_goaway_code(), h2.NO_ERROR)
