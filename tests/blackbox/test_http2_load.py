"""HTTP/2 under overload and across reloads."""
import contextlib
import tempfile
from pathlib import Path

import frames as h2
from frames import Http2Test, Session, build_fields, encode_header_block
from harness import App, list_children, wait_until
from uploads import MB, make_random_bytes


class Overload(Http2Test):
    def assert_some_are_shed(self, responses):
        self.assertEqual({response.status for response in responses}, {200, 503})
        for response in responses:
            self.assertEqual("retry-after" in response.headers, response.status == 503)

    def test_a_backlog_is_shed_stream_by_stream(self):
        with App("probe", {"server.queue_ms": 5}) as app, Session(app) as session:
            streams = [session.start("GET /stall?ms=20") for _ in range(250)]
            self.assert_some_are_shed([session.await_response(each) for each in streams])
            self.assert_serves(session)

    def test_waiting_requests_are_bounded_by_memory(self):
        with App("probe", {"server.max_memory": "1M"}) as app, Session(app) as session:
            for _ in range(250):
                stream = session.start("GET /wait?ms=40000")
                session.sync()
            self.assertEqual(session.await_response(stream).status, 503)
            app.wait_for_log("shedding requests", "server.max_memory")

    def test_heads_that_inflate_are_bounded_by_memory(self):
        large, again = encode_header_block([("x-large", "v" * 4000)],
                                           indexed=True), bytes([128 + 62])
        with App("probe", {"server.max_memory": "1M"}) as app, Session(app) as session:
            streams = [session.allocate_stream_id() for _ in range(250)]
            session.send(*(h2.encode_headers(each, encode_header_block(build_fields("POST /")) +
                                             (large if each == 1 else again * 7), False)
                           for each in streams))
            self.assertEqual(session.await_response(streams[-1]).reset, h2.REFUSED_STREAM)
            session.write(streams[0], b"")
            session.send(*(h2.encode_frame(h2.RESET, each, h2.encode_uint32(h2.CANCEL))
                           for each in streams))
            wait_until(lambda: session.send_request("GET /plaintext").status == 200, "recovery")

    def test_small_bodies_are_bounded_by_memory(self):
        with App("probe", {"server.max_memory": "4M"}) as app, Session(app) as session:
            streams = [session.start("POST /", end=False) for _ in range(200)]
            for each in streams:
                session.write(each, bytes(40_000), end=False)
            session.sync()
            self.assertEqual({session.streams[each].status for each in streams}, {None, 503})

    def test_what_gzip_holds_for_stalled_readers_counts_as_memory(self):
        directory = self.enterContext(tempfile.TemporaryDirectory())
        Path(directory, "large.txt").write_text(make_random_bytes(MB).hex())
        with (App("tests/gzip", {"server.max_memory": "4M"}, env={"FOLDER": directory}) as app,
              Session(app, window=0) as session):
            for _ in range(16):
                seen = session.streams[session.start("GET /files/large.txt",
                                                     "accept-encoding: gzip")]
                session.read_until(lambda: seen.status)
            self.assertEqual(seen.status, 503)


class Reloading(Http2Test):
    def test_reloads_under_load_lose_no_request(self):
        def send_more_requests(session):
            posts = [session.start("POST /", end=False) for _ in range(10)]
            for each in posts:
                session.write(each, b"done")
            return posts + [session.start("GET /wait?ms=5") for _ in range(10)]

        with App("probe", {"server.loops": 2}) as app:
            for _ in range(5):
                with contextlib.ExitStack() as stack:
                    sessions = [stack.enter_context(Session(app)) for _ in range(4)]
                    requested = [send_more_requests(session) for session in sessions]
                    app.reload()
                    for session, streams in zip(sessions, requested):
                        def send_until_goaway():
                            streams.extend(send_more_requests(session))
                            session.await_response(streams[-1])
                            return session.goaways
                        wait_until(send_until_goaway, "a GOAWAY")
                        session.read_until(lambda: session.pings)
                        streams.extend(send_more_requests(session))  # as if they had crossed it
                        session.send(h2.encode_frame(h2.PING, 0, session.pings[0], h2.ACK))
                        self.assertEqual(session.await_goaway_code(), h2.NO_ERROR)
                        for each in streams:
                            self.assert_response(session.streams[each], 200, b"done")
            wait_until(lambda: list_children(app.process.pid) == [app.pid],
                       "the old workers to end")
