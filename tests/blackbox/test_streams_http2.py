"""Streams, events and topics over HTTP/2, where many share a connection."""
import signal

from frames import (CANCEL, INTERNAL_ERROR, NO_ERROR, RESET, WINDOW, Session, encode_frame,
                    encode_uint32)
from raw_http import read_memory_bytes
from streams import JOINED, MB, StreamTest


class Http2Streams(StreamTest):
    def open_session(self, **options):
        return self.enterContext(Session(self.app, **options))

    def subscribe(self, session):
        stream = session.start("GET /topics/a")
        session.read_until(lambda: session.streams[stream].body == JOINED)
        return stream

    def test_curl_gets_each_chunk_immediately_and_detects_a_failure(self):
        self.start()
        stream_error = 92
        for query, first, rest, code in [
                ("", b"first", b"second", 0), ("fail", b"first", b"", stream_error),
                ("events", b"data: first\n\n", b"data: second\n\n", 0)]:
            curl = self.start_curl(f"/parts?{query}", "--http2-prior-knowledge", "--compressed")
            self.assert_reads(curl.stdout, first)
            self.app.get("/gate")
            self.assertEqual((curl.stdout.read(), curl.wait()), (rest, code))

    def test_bodies_are_read_in_chunks(self):
        self.start()
        session, before = self.open_session(), read_memory_bytes(self.app, "VmHWM")
        self.assertEqual(session.send_request("POST /count", body=bytes(20 * MB)).body,
                         b"%d" % (20 * MB))
        self.assert_peak_within(before, 2 * MB)
        stream = session.start("POST /echo", end=False)
        session.write(stream, b"one", end=False)
        session.read_until(lambda: session.streams[stream].body == b"one")
        session.write(stream, b"two")
        self.assertEqual((session.await_response(stream).body,
                          session.await_response(stream).ended), (b"onetwo", True))

    def test_a_reset_or_a_zero_window_ends_its_own_stream_alone(self):
        self.start({"server.write_timeout_ms": 300})
        session, before = self.open_session(window=1000), read_memory_bytes(self.app, "VmHWM")
        leaving, staying = self.subscribe(session), self.subscribe(session)
        session.send(encode_frame(RESET, leaving, encode_uint32(CANCEL)))
        self.assertFalse(session.send_request("GET /zeros?kb=1000000").ended)
        self.app.wait_for_log("writing stopped")
        self.publish("a", b"news")
        session.read_until(lambda: session.streams[staying].body == JOINED + b"data: news\n\n")
        self.assertEqual(session.streams[leaving].body, JOINED)
        self.assert_peak_within(before, 2 * MB)

    def test_a_subscriber_that_falls_behind_a_topic_is_reset(self):
        self.start()
        session = self.open_session(window=1000)
        stream = self.subscribe(session)
        self.publish("a", b"x" * 10000, "n=500")
        session.send(encode_frame(WINDOW, stream, encode_uint32(10 * MB)))
        self.assertEqual(session.await_response(stream).reset, INTERNAL_ERROR)

    def test_stopping_aborts_event_streams(self):
        self.start()
        with Session(self.app) as session:
            stream = self.subscribe(session)
            self.app.process.send_signal(signal.SIGTERM)
            self.assertEqual(session.await_response(stream).reset, INTERNAL_ERROR)
            self.assertEqual(session.await_goaway_code(), NO_ERROR)
        self.assertEqual(self.app.wait(), 0)

    def test_a_websocket_route_requires_http1(self):
        self.start()
        response = self.open_session().send_request("GET /ws")
        self.assertEqual((response.status, response.headers.get("upgrade")), (426, None))
