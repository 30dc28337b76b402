"""Graceful shutdown: work in flight completes, within the shutdown timeout."""
import os
import signal
import unittest
from pathlib import Path

from harness import App, wait_until
from lifecycle import GatedApp
from raw_http import RawConnection, build_request


def begin_stop(app, number=signal.SIGTERM):
    app.process.send_signal(number)
    app.wait_for_log("stopping")


def suspend_worker(app):
    os.kill(app.pid, signal.SIGSTOP)
    wait_until(lambda: "(stopped)" in Path(f"/proc/{app.pid}/status").read_text(), "a stop")


class Stopping(unittest.TestCase):
    def assert_clean_exit(self, app):
        self.assertEqual((app.wait(), app.stray_output), (0, []))

    def test_requests_in_flight_finish_and_nothing_new_is_taken(self):
        app = GatedApp(self, {"server.loops": 2})
        busy = [app.suspend_request("GET", "read"), app.suspend_request("POST", "write")]
        uploading = app.open_connection(build_request("POST /gate/write", "Expect: 100-continue",
                                                      body=b"ab")[:-1])
        self.assertEqual(uploading.read().status, 100)
        idle = app.open_connection()
        idle.send_request(build_request("GET /thread"))
        begin_stop(app)
        self.assertEqual(idle.read_to_end(), b"")
        self.assertRaises(ConnectionRefusedError, app.connect)
        uploading.send(b"b")
        app.open_gate("read")
        app.open_gate("write")
        for conn in [*busy, uploading]:
            response = conn.read()
            self.assertEqual((response.body, response.headers["connection"]), (b"passed", "close"))
            conn.close()
        self.assert_clean_exit(app)

    def test_a_request_that_was_sent_but_not_yet_read_gets_a_response(self):
        app = GatedApp(self, {"server.loops": 2})
        suspend_worker(app)
        app.process.send_signal(signal.SIGTERM)
        conns = [app.open_connection(build_request("GET /thread")) for _ in range(10)]
        os.kill(app.pid, signal.SIGCONT)
        for conn in conns:
            self.assertEqual(conn.read().status, 200)
            conn.close()
        self.assert_clean_exit(app)

    def test_during_the_delay_all_is_served_and_a_second_signal_ends_it(self):
        app = GatedApp(self, {"server.shutdown_ms": "off", "server.shutdown_delay_ms": "600s"})
        begin_stop(app)
        with app.open_connection() as conn:
            response = conn.send_request(build_request("GET /thread"))
        self.assertEqual((response.status, response.headers.get("connection")), (200, None))
        app.stop()

    def test_the_drain_follows_the_delay(self):
        app = GatedApp(self, {"server.shutdown_delay_ms": 100})
        busy, idle = app.suspend_request("POST", "write"), app.open_connection()
        idle.send_request(build_request("GET /thread"))
        begin_stop(app)
        self.assertEqual(idle.read_to_end(), b"")
        app.open_gate("write")
        self.assertEqual(busy.read().status, 200)
        busy.close()
        self.assert_clean_exit(app)

    def test_a_delay_that_leaves_no_time_to_drain_is_rejected(self):
        app = GatedApp(self, {"server.shutdown_delay_ms": "30s"}, listening=False)
        self.assertEqual(app.wait(), 2)
        self.assertIn("less than server.shutdown_ms", "".join(app.stray_output))

    def test_a_response_on_its_way_is_sent_completely(self):
        app = App("tests/site")
        self.addCleanup(app.kill)
        with RawConnection(app, build_request("GET /zeros?n=30000000")) as conn:
            with conn.send_in_background(build_request("GET /silent") * 5000):
                conn.await_response()
                begin_stop(app)
                self.assertEqual(len(conn.read().body), 30_000_000)
                self.assertEqual(conn.read().headers["connection"], "close")
        self.assert_clean_exit(app)

    def test_a_background_job_finishes_and_a_daemon_job_is_cancelled(self):
        app = GatedApp(self)
        self.assertEqual(app.request("POST", "/job/receipt").status, 202)
        app.wait_for_log("waiting", "standing")
        begin_stop(app, signal.SIGINT)
        self.assertEqual(app.await_outcome("standing"), "OW_CANCELLED")
        app.open_gate("receipt")
        self.assertEqual(app.await_outcome("receipt"), "OW_OK")
        self.assert_clean_exit(app)

    def test_what_is_left_at_the_time_limit_is_cancelled(self):
        app = GatedApp(self, {"server.shutdown_ms": 50})
        app.request("POST", "/job/receipt")
        app.wait_for_log("waiting", "receipt")
        app.open_connection(b"GET / HT")
        conn = app.suspend_request("POST", "write")
        begin_stop(app)
        self.assertEqual(conn.read().status, 503)
        self.assertEqual(app.await_outcome("receipt"), "OW_CANCELLED")
        self.assert_clean_exit(app)

    def test_a_second_signal_cancels_immediately(self):
        app = GatedApp(self, {"server.shutdown_ms": "off"})
        conn = app.suspend_request("POST", "write")
        begin_stop(app)
        app.process.send_signal(signal.SIGTERM)
        self.assertEqual(conn.read().status, 503)
        self.assert_clean_exit(app)

    def test_a_body_that_ends_after_the_cancellation_is_not_handled(self):
        app = GatedApp(self, {"server.shutdown_ms": 1})
        conn = app.open_connection(build_request("POST /gate/late", "Expect: 100-continue",
                                                 "Content-Length: 1"))
        self.assertEqual(conn.read().status, 100)
        control = app.suspend_request("GET", "witness")
        app.process.send_signal(signal.SIGTERM)
        control.read()
        conn.send(b"a")
        self.assert_clean_exit(app)
        self.assertNotIn("late", [line.get("gate") for line in app.logs])
