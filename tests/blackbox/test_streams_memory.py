"""What idle streams cost, seen through the probe."""
import contextlib
import unittest

from harness import App, wait_until
from raw_http import SANITIZED, RawConnection, build_request, read_memory_bytes
from ws_frames import TEXT, WebSocket, build_handshake, encode_frame

COUNT = 800


@unittest.skipIf(SANITIZED, "a sanitizer changes the sizes")
class Memory(unittest.TestCase):
    def assert_small(self, connect):
        with App("probe") as app, contextlib.ExitStack() as clients:
            clients.enter_context(connect(app))
            before = read_memory_bytes(app, "RssAnon")
            for _ in range(COUNT):
                clients.enter_context(connect(app))
            self.assertLess((read_memory_bytes(app, "RssAnon") - before) / COUNT, 8000)

    def test_an_event_stream_is_under_8_kb(self):
        def connect(app):
            conn = RawConnection(app, build_request("GET /topics/a"))
            self.assertEqual(conn.read().status, 200)
            return conn
        self.assert_small(connect)

    def test_a_websocket_that_has_exchanged_messages_is_under_8_kb(self):
        def connect(app):
            ws = WebSocket(app)
            ws.echo(b"hello")
            return ws
        self.assert_small(connect)

    def test_messages_leave_nothing_behind(self):
        with App("probe") as app, WebSocket(app, "/ws/a") as ws:
            sizes, batch = [], encode_frame(TEXT, b"hello") * 1000
            for _ in range(100):
                ws.send(batch)
                self.assertEqual({ws.receive() for _ in range(1000)}, {(TEXT, b"hello")})
                sizes.append(read_memory_bytes(app, "RssAnon"))
            self.assertLess(sizes[-1] - sizes[0], 500000)

    def test_new_streams_are_rejected_at_the_limit_and_open_ones_go_on(self):
        with App("probe", {"server.max_memory": "1M"}) as app, WebSocket(app) as first:
            with contextlib.ExitStack() as clients:
                statuses = [clients.enter_context(
                    RawConnection(app, build_handshake())).read().status for _ in range(300)]
                self.assertEqual((statuses[0], statuses[-1]), (101, 503))
                first.echo(b"still served")
            wait_until(lambda: app.get("/events").text == "data: 1\n\n", "recovery")
