"""Clients that send or read slowly, or not at all."""
import select
import socket
import time
import unittest

from harness import TIMEOUT_SECONDS, App, wait_until
from lifecycle import GatedApp
from raw_http import (SANITIZED, RawConnection, ServerTest, build_request, count_descriptors,
                      read_memory_bytes)


def send_slowly(conn, byte):
    """Sends a byte every 20 ms until there is something to read."""
    for _ in range(TIMEOUT_SECONDS * 50):
        if select.select([conn.socket], [], [], 0.02)[0]:
            return
        conn.send(byte)
    raise AssertionError("the server let it go on")


def send_until_blocked(conn, data, maximum):
    """Sends `data` over and over until the server stops reading. Returns the count of bytes."""
    sent = 0
    conn.socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 64 * 1024)
    while select.select([], [conn.socket], [], 0.5)[1]:
        sent += conn.socket.send(data[sent % len(data):])
        assert sent < maximum, "the server never stopped reading"
    return sent


class SlowSenders(ServerTest):
    settings = {"server.read_timeout_ms": 1200}

    def test_silent_and_stalled_clients_are_timed_out(self):
        silent = self.connect()
        stalled = [self.connect(b"GET / HTTP/1.1\r\nHo"),
                   self.connect(build_request("POST /", body=b"abc")[:-1]), self.connect(
                       build_request("POST /", "Transfer-Encoding: chunked") + b"0\r\nA: b")]
        self.assertEqual(silent.read_to_end(), b"")
        for conn in stalled:
            self.assert_last_response(conn, 408)

    def test_trickling_does_not_extend_the_time_for_a_head(self):
        conn = self.connect(b"GET / HTTP/1.1\r\nA: ")
        send_slowly(conn, b"a")
        self.assert_last_response(conn, 408)

    def test_a_waiting_request_and_the_one_behind_it_are_not_timed_out(self):
        conn = self.connect(build_request("GET /wait?ms=1300") + build_request("GET /"))
        self.assertEqual([conn.read().status, conn.read().status], [200, 200])


class Timeouts(unittest.TestCase):
    def test_a_trickled_body_is_ended_by_the_requests_deadline(self):
        with App("probe", {"server.timeout_ms": 200}) as app:
            with RawConnection(app, build_request("POST /", "Content-Length: 99999")) as conn:
                send_slowly(conn, b"a")
                self.assertEqual(conn.read().status, 408)

    def test_a_body_that_keeps_coming_may_outlast_the_read_timeout(self):
        with App("probe", {"server.read_timeout_ms": 2000}) as app:
            with RawConnection(app, build_request("POST /", "Content-Length: 50")) as conn:
                for _ in range(50):
                    time.sleep(0.045)
                    conn.send(b"a")
                self.assertEqual(conn.read().body, b"a" * 50)

    def test_an_idle_connection_is_closed(self):
        with App("probe", {"server.idle_timeout_ms": 50}) as app, RawConnection(app) as conn:
            self.assertEqual(conn.send_request(build_request("GET /") + b"\r\n").status, 200)
            self.assertEqual(conn.read_to_end(), b"")

    def test_a_client_that_does_not_read_is_dropped(self):
        with App("tests/site", {"server.write_timeout_ms": 100}) as app:
            before = count_descriptors(app)
            for requests in [build_request("GET /zeros?n=30000000"),
                             build_request("GET /zeros?n=9999") * 3000]:
                with RawConnection(app, requests) as conn:
                    conn.await_response()
                    wait_until(lambda: count_descriptors(app) == before, "the connection to close")

    def test_a_rejected_client_that_never_disconnects_is_dropped(self):
        with App("probe") as app:
            before = count_descriptors(app)
            with RawConnection(app) as conn:
                self.assertEqual(conn.send_request(b"\0").status, 400)
                wait_until(lambda: count_descriptors(app) == before, "the connection to close")


class Backpressure(ServerTest):
    program = "tests/site"

    def test_a_client_that_reads_late_costs_little_memory_and_loses_nothing(self):
        before = read_memory_bytes(self.app, "VmHWM")
        request = build_request("GET /zeros?n=15000", "Padding: " + "a" * 1000)
        conn = self.connect()
        count = send_until_blocked(conn, request * 10, 200 << 20) // len(request)
        self.assertEqual(self.app.get("/silent").status, 204)
        for _ in range(count):
            self.assertEqual(len(conn.read().body), 15000)
        if not SANITIZED:
            self.assertLess(read_memory_bytes(self.app, "VmHWM") - before, 4 << 20)

    def test_input_behind_a_waiting_request_is_not_read_without_limit(self):
        with GatedApp(self) as app, app.suspend_request("GET", "ahead") as conn:
            request = build_request("GET /thread", body=bytes(10_000))
            count = send_until_blocked(conn, request, 200 << 20) // len(request)
            app.open_gate("ahead")
            for _ in range(1 + count):
                self.assertEqual(conn.read().status, 200)

    def test_clients_that_disconnect_at_any_point_leave_nothing_behind(self):
        with App("tests/site") as app:
            before = count_descriptors(app)
            requests = build_request("GET /zeros?n=5000000") + build_request("POST /length",
                                                                             body=b"abc") * 2
            for size in range(1, len(requests), 5):
                RawConnection(app, requests[:size]).reset()
                RawConnection(app, requests[:size]).close()
            self.assertEqual(app.get("/silent").status, 204)
            wait_until(lambda: count_descriptors(app) == before, "the connections to close")
