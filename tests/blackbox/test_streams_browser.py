"""Server-sent events and WebSocket in a real browser."""
import contextlib

from browser import Browser
from harness import App, wait_until
from streams import StreamTest
from ws_frames import TEXT, WebSocket, encode_frame


class BrowserStreams(StreamTest):
    @classmethod
    def setUpClass(cls):
        cls.browser = cls.enterClassContext(contextlib.closing(Browser()))

    def setUp(self):
        self.start()
        self.browser.open(f"http://127.0.0.1:{self.app.port}/zeros/page")  # for its origin
        self.browser.run("var seen = []")

    def expect_seen(self, *messages):
        wait_until(lambda: self.browser.run("seen.length") >= len(messages), messages)
        self.assertEqual(self.browser.run("seen.splice(0)"), list(messages))

    def test_events_arrive_as_sent_and_resume_after_a_reload(self):
        self.browser.run("new EventSource('/topics/a').onmessage = "
                         "event => seen.push([event.lastEventId, event.data])")
        self.expect_seen(["", "joined"])
        text = " Grüße\n\nid: 9\ndata: 世界\n"
        self.publish("a", text.encode(), "id=7")
        self.expect_seen(["7", text])
        self.app.reload()
        # It may rejoin the old worker first, on a connection that it had kept.
        wait_until(lambda: self.browser.run("seen.length"), "a new stream")
        self.assertEqual(self.browser.run("seen[0]"), ["7", "joined"])

    def test_a_websocket_exchanges_messages_and_closes_cleanly_but_not_from_another_site(self):
        connect = f"""var seen = [], socket = new WebSocket('ws://127.0.0.1:{self.app.port}/ws');
            socket.onopen = () => ['Grüße', new Uint8Array(70000)].forEach(it => socket.send(it));
            socket.onmessage = event => seen.push(event.data.size ?? event.data);
            socket.onclose = event => seen.push([event.code, event.wasClean])"""
        for close in "socket.close(4000)", "socket.send('close now')":
            self.browser.run(connect)
            self.expect_seen("Grüße", 70000)
            self.browser.run(close)
            self.expect_seen([4000, True])
        self.browser.open(f"http://other.test:{self.app.port}/zeros/page")
        self.browser.run(connect)
        self.expect_seen([1006, False])

    def test_the_chat_example_relays_text_as_text(self):
        def expect_last(line):
            wait_until(lambda: self.browser.query_all("li")[-1:] == [line], line)

        with App("chat", {"server.loops": 2}) as chat:
            self.browser.open(f"http://127.0.0.1:{chat.port}/")
            for typed, shown in ("A&B", "A&B (joined)"), ("<i>hi</i>", "A&B <i>hi</i>"):
                self.browser.type("input", typed)
                self.browser.click("button")
                expect_last(shown)
            with WebSocket(chat, "/rooms/lobby?name=C", encode_frame(TEXT, b"hello")):
                expect_last("C hello")
            expect_last("C (left)")
        expect_last("Disconnected the server is stopping")
