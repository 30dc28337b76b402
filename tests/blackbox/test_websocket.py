"""WebSocket, frame by frame, and through a library over TLS."""
import contextlib
import signal
import subprocess
from pathlib import Path

from certificates import CertificateAuthority
from harness import TIMEOUT_SECONDS
from raw_http import RawConnection, read_memory_bytes
from streams import MB, StreamTest
from ws_frames import (BINARY, CLOSE, MORE, PING, PONG, TEXT, WebSocket, build_handshake,
                       encode_close_payload, encode_frame)


class Handshakes(StreamTest):
    def send_handshake(self, *args, **options):
        with RawConnection(self.app, build_handshake(*args, **options)) as conn:
            return conn.read()

    def test_the_key_is_proved_and_only_an_offered_protocol_is_named(self):
        self.start()
        for offer, agreed in ("chat, orders", "orders"), ("Orders", None), (None, None):
            headers = self.send_handshake("/ws", {"Sec-WebSocket-Protocol": offer}).headers
            self.assertEqual(headers.pop("sec-websocket-protocol", None), agreed)
            del headers["date"]
            self.assertEqual(headers, {"upgrade": "websocket", "connection": "Upgrade",
                                       "sec-websocket-accept": "s3pPLMBiTxaQ9kYGzzhZRbK+xOo="})

    def test_what_is_no_handshake_is_rejected(self):
        self.start()
        for change in {"Upgrade": "h2c"}, {"Connection": None}, {"Sec-WebSocket-Version": "8"}:
            response = self.send_handshake("/ws", change)
            self.assertEqual((response.status, response.headers["sec-websocket-version"]),
                             (426, "13"))
        self.assertEqual(self.send_handshake(version="HTTP/1.0").status, 426)
        for key in None, "c2hvcnQ=", "!" * 22 + "==", "A" * 24:
            self.assertEqual(self.send_handshake("/ws", {"Sec-WebSocket-Key": key}).status, 400)

    def test_another_sites_page_is_rejected_unless_it_is_trusted(self):
        self.start({"server.trusted_origins": "https://friend.test"})
        for path, origin, status in [
                ("/ws", "http://test", 101), ("/ws", "https://friend.test", 101),
                ("/ws", "http://other.test", 403), ("/ws", "null", 403),
                ("/ws/open", "http://other.test", 101)]:
            self.assertEqual(self.send_handshake(path, {"Origin": origin}).status, status, origin)

    def test_a_library_exchanges_messages_over_tls(self):
        ca = self.enterContext(contextlib.closing(CertificateAuthority()))
        cert, key = ca.issue("IP:127.0.0.1")
        self.start({"tls.cert_file": cert, "tls.key_file": key})
        printed = subprocess.check_output(
            ["/usr/bin/python3", Path(__file__).with_name("websockets_client.py"),
             f"wss://127.0.0.1:{self.app.port}/ws", ca.file], timeout=TIMEOUT_SECONDS)
        self.assertEqual(printed, b"1000\n")


class Messages(StreamTest):
    def open_websocket(self, *args, **options):
        return self.enterContext(WebSocket(self.app, *args, **options))

    def test_messages_of_every_size_come_back_even_if_sent_with_the_handshake(self):
        self.start()
        payloads = [b"\xff" * size for size in (0, 1, 125, 126, 4090, 65535, 65536, MB, 0)]
        ws = self.open_websocket(sent=encode_frame(TEXT, b"early"))
        self.assertEqual(ws.receive(), (TEXT, b"early"))
        with ws.send_in_background(b"".join(encode_frame(BINARY, each) for each in payloads)):
            for each in payloads:
                self.assertEqual(ws.receive(), (BINARY, each))

    def test_a_message_may_be_split_anywhere_with_pings_between(self):
        self.start()
        ws, other, text = self.open_websocket(), self.open_websocket(), ("é" * 70).encode()
        for byte in b"".join([encode_frame(TEXT, text[:1], False), encode_frame(PING, b"abc"),
                              encode_frame(PONG, b"x"),
                              encode_frame(MORE, b"", False), encode_frame(MORE, text[1:])]):
            ws.send(bytes([byte]))
            other.echo(b"by now the loop has read that byte")
        self.assertEqual([ws.receive(), ws.receive()], [(PONG, b"abc"), (TEXT, text)])

    def test_bad_input_gets_its_code_and_ends_that_connection_alone(self):
        self.start()
        unrelated_client = self.open_websocket()
        for name, (sent, expected) in {
                "unmasked": (b"\x81\x01a", 1002),
                "reserved bit": (encode_frame(0x40 | TEXT, b"a"), 1002),
                "unknown opcode": (encode_frame(3), 1002),
                "unknown control opcode": (encode_frame(11), 1002),
                "long ping": (encode_frame(PING, bytes(126)), 1002),
                "split ping": (encode_frame(PING, final=False), 1002),
                "padded length": (b"\x81\xfe\x00\x01\0\0\0\0a", 1002),
                "continues nothing": (encode_frame(MORE, b"a"), 1002),
                "message in a message": (encode_frame(TEXT, b"a", False) + encode_frame(TEXT, b"b"),
                                         1002),
                "half a code": (encode_frame(CLOSE, b"\x03"), 1002),
                "reserved code": (encode_frame(CLOSE, encode_close_payload(1005)), 1002),
                "bad reason": (encode_frame(CLOSE, encode_close_payload(1000, b"\xff")), 1007),
                "surrogate": (encode_frame(TEXT, b"\xed\xa0\x80"), 1007),
                "half a character": (encode_frame(TEXT, b"\xc3"), 1007),
                "large": (encode_frame(BINARY, bytes(MB + 1)), 1009),
                "large in parts": (encode_frame(BINARY, bytes(MB),
                                                False) + encode_frame(MORE, b"a"), 1009),
                "endless": (b"\x82\xff\x7f" + b"\xff" * 12, 1009),
        }.items():
            with self.subTest(name), WebSocket(self.app) as ws:
                ws.send(encode_frame(TEXT, b"before") + sent + encode_frame(TEXT, b"log after"))
                self.assertEqual(ws.receive(), (TEXT, b"before"))
                self.assertEqual(ws.read_close_code(), expected)
        unrelated_client.echo(b"still here")
        self.assertEqual(self.app.get_logs("heard"), [])

    def test_either_side_may_close(self):
        self.start()
        for sent, expected in [
                (encode_frame(CLOSE, encode_close_payload(4321, b"bye")),
                 encode_close_payload(4321)), (encode_frame(CLOSE), b""),
                (encode_frame(TEXT, b"return"), encode_close_payload(1000)),
                (encode_frame(TEXT, b"fail"), encode_close_payload(1011)),
                (encode_frame(TEXT, b"close " + "é".encode() * 99),
                 encode_close_payload(4000, "é".encode() * 61))]:
            ws = self.open_websocket(sent=sent)
            self.assertEqual((ws.receive(), ws.read_to_end()), ((CLOSE, expected), b""))
        self.assertEqual([self.app.wait_for_nth_log("closed", n)["code"] for n in (1, 2, 3)],
                         [4321, 1005, 4000])

    def test_what_was_sent_before_disconnecting_is_read(self):
        self.start()
        ws = self.open_websocket()
        ws.send(encode_frame(TEXT, b"wait") + encode_frame(TEXT, b"log a") + encode_frame(TEXT,
                                                                                          b"log b"))
        ws.half_close()
        self.assertEqual(ws.read_to_end(), b"")
        self.app.get("/gate")
        self.assertEqual(self.app.wait_for_log("closed")["code"], 1006)
        self.assertEqual([line["text"] for line in self.app.get_logs("heard")], ["a", "b"])

    def test_only_a_client_that_ignores_pings_is_dropped(self):
        self.start()
        active, silent = self.open_websocket("/ws?idle_ms=1000"), self.open_websocket(
            "/ws?idle_ms=1000&ping_ms=100")
        unread = self.open_websocket("/ws?idle_ms=1000",
                                     encode_frame(TEXT, b"wait") + encode_frame(TEXT, b"return"))
        for _ in range(5):
            self.assertEqual(active.receive(), (PING, b""))
            active.send(encode_frame(PONG))
        self.app.get("/gate")
        self.assertEqual((silent.read_close_code(), unread.read_close_code()), (1001, 1000))

    def test_a_ping_gets_a_pong_amid_large_messages(self):
        self.start()
        ws = self.open_websocket(sent=encode_frame(TEXT, b"pour"))
        ws.receive()
        ws.send(encode_frame(PING, b"abc"))
        self.assertTrue(any(ws.receive() == (PONG, b"abc") for _ in range(1000)))

    def test_a_client_is_paused_while_the_action_is_busy(self):
        self.start()
        ws, before = self.open_websocket(sent=encode_frame(TEXT, b"wait")), read_memory_bytes(
            self.app, "VmHWM")
        ws.socket.settimeout(0.3)
        self.assertRaises(TimeoutError, ws.send, encode_frame(BINARY, bytes(1000)) * 50000)
        self.assert_peak_within(before, 2 * MB)

    def test_a_client_that_sends_and_never_reads_costs_little_and_is_dropped(self):
        self.start({"server.write_timeout_ms": 300})
        self.open_websocket().echo(b"the first handshake pages OpenSSL in")
        before = read_memory_bytes(self.app, "VmHWM")
        for number, opcode in enumerate([BINARY, PING], 1):
            with contextlib.suppress(ConnectionError):
                self.open_websocket().send(encode_frame(opcode, bytes(125)) * 200000)
            self.assertEqual(self.app.wait_for_nth_log("closed", number)["code"], 1006)
        self.assert_peak_within(before, 2 * MB)

    def test_a_topic_reaches_every_loop_and_drops_a_stalled_reader(self):
        self.start({"server.loops": 3})
        stalled, *active = [self.open_websocket(sent=encode_frame(TEXT, b"join a"))
                            for _ in range(3)]
        for ws in stalled, *active:
            ws.echo(b"joined")
        before = read_memory_bytes(self.app, "VmHWM")
        for _ in range(30):
            self.publish("a", b"x" * 100000 + b"\xff", "n=10")
            for ws in active * 10:
                self.assertEqual(ws.receive(), (TEXT, b"x" * 100000 + "\ufffd".encode()))
        self.assert_peak_within(before, 12 * MB)
        self.assertEqual(stalled.read_close_code(), 1008)

    def test_a_reload_and_a_stop_send_going_away(self):
        self.start()
        for order in self.app.reload, lambda: self.app.process.send_signal(signal.SIGTERM):
            with WebSocket(self.app) as ws:
                order()
                self.assertEqual(ws.read_close_code(), 1001)
        self.assertEqual(self.app.wait(), 0)
