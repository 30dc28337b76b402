"""Streamed responses and bodies over HTTP/2, where flow control is the backpressure."""
import signal

import frames as h2
from frames import Session, encode_frame, encode_uint32
from raw_http import read_memory_bytes
from streams import MB, StreamTest

JOINED = b"retry: 10\n\ndata: joined\n\n"


class Streams(StreamTest):
    def open_session(self, settings=None, **options):
        self.start(settings)
        return self.enterContext(Session(self.app, **options))

    def await_body(self, session, stream, body):
        session.read_until(lambda: len(session.streams[stream].body) >= len(body))
        self.assertEqual(session.streams[stream].body, body)

    def test_each_chunk_arrives_immediately_and_a_failure_never_looks_complete(self):
        self.start()
        stream_error = 92
        for options in [], ["--compressed"]:
            for path, rest, code in ("/parts", b"second", 0), ("/parts?fail", b"", stream_error):
                curl = self.start_curl(path, "--http2-prior-knowledge", *options)
                self.assert_reads(curl.stdout, b"first")
                self.app.get("/gate")
                self.assertEqual((curl.stdout.read(), curl.wait()), (rest, code))

    def test_a_long_response_takes_little_memory(self):
        self.start()
        before = read_memory_bytes(self.app, "VmHWM")
        curl = self.start_curl("/zeros?kb=100000", "--http2-prior-knowledge", "-o", "/dev/null",
                               "-w", "%{size_download}")
        self.assertEqual(curl.stdout.read(), b"102400000")
        self.assert_peak_within(before, 2 * MB)

    def test_a_zero_window_holds_the_writer_until_it_is_dropped(self):
        session = self.open_session({"server.write_timeout_ms": 300}, window=1000)
        before = read_memory_bytes(self.app, "VmHWM")
        self.assertEqual(session.send_request("GET /zeros?kb=1000000").reset, h2.CANCEL)
        self.app.wait_for_log("writing stopped")
        self.assert_peak_within(before, 2 * MB)

    def test_a_reset_stops_the_writer(self):
        session = self.open_session(window=1000)
        stream = session.start("GET /zeros?kb=1000000")
        self.await_body(session, stream, bytes(1000))
        session.send(encode_frame(h2.RESET, stream, encode_uint32(h2.CANCEL)))
        self.app.wait_for_log("writing stopped")

    def test_a_body_that_is_not_read_pauses_its_own_stream_alone(self):
        session = self.open_session()
        before, window = read_memory_bytes(self.app, "VmHWM"), session.settings[h2.INITIAL_WINDOW]
        held = session.start("POST /count?after=0", end=False)
        session.write(held, bytes(window), end=False)
        self.assertEqual(session.send_request("POST /count", body=bytes(MB)).body, b"%d" % MB)
        self.assertEqual(session.get_send_window(held), 0)
        self.app.get("/gate")
        session.write(held, bytes(50 * MB))
        self.assertEqual(session.await_response(held).body, b"%d" % (50 * MB + window))
        self.assert_peak_within(before, 2 * MB)

    def test_a_client_that_overruns_its_window_is_stopped(self):
        session = self.open_session()
        stream = session.start("POST /count?after=0", end=False)
        session.send(encode_frame(h2.DATA, stream, bytes(h2.MAX_FRAME_SIZE)) * 17)
        self.assertEqual(session.await_response(stream).reset, h2.FLOW_CONTROL_ERROR)
        self.app.get("/gate")

    def test_a_body_and_its_response_flow_together(self):
        session = self.open_session()
        stream = session.start("POST /echo", end=False)
        for chunk, received_so_far in (b"one", b"one"), (b"two", b"onetwo"):
            session.write(stream, chunk, end=False)
            self.await_body(session, stream, received_so_far)
        session.write(stream, b"")
        self.assertTrue(session.await_response(stream).ended)

    def test_a_body_that_is_empty_slow_or_too_large(self):
        session = self.open_session({"server.read_timeout_ms": 500, "server.max_body": 100})
        self.assertEqual(session.send_request("POST /count").body, b"0")
        self.assertEqual(session.send_request("POST /count", body=b"").body, b"0")
        self.assertEqual(session.await_response(session.start("POST /count", end=False)).status,
                         408)
        self.assertEqual(session.send_request("POST /echo", "content-length: 101",
                                              body=bytes(101)).status, 413)

    def test_events_share_a_connection_and_are_aborted_by_a_stop(self):
        session = self.open_session()
        streams = [session.start("GET /topics/a") for _ in range(50)]
        for each in streams:
            self.await_body(session, each, JOINED)
        self.publish("a", b"news")
        for each in streams:
            self.await_body(session, each, JOINED + b"data: news\n\n")
        self.app.process.send_signal(signal.SIGTERM)
        self.assertEqual(session.await_goaway_code(), h2.NO_ERROR)
        self.assertEqual({session.streams[each].reset for each in streams}, {h2.INTERNAL_ERROR})
