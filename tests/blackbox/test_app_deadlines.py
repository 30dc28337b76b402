"""Cancellation of a waiting request by its deadline or by a client disconnect."""
import time
import unittest

from lifecycle import GatedApp
from raw_http import build_request


class Deadlines(unittest.TestCase):
    def test_the_default_deadline_returns_504_and_cancels_the_work(self):
        with GatedApp(self, {"server.timeout_ms": 200}) as app:
            started = time.monotonic()
            response = app.request("POST", "/gate/shut")
            self.assertGreaterEqual(time.monotonic() - started, 0.2)
            self.assertEqual(response.status, 504)
            line = app.wait_for_log("request failed", response.headers["X-Request-Id"])
            self.assertEqual(line["status"], "OW_TIMEOUT")

    def test_a_route_or_its_handler_can_shorten_it(self):
        with GatedApp(self) as app:
            self.assertEqual(app.get("/brief/shut").status, 504)
            self.assertEqual(app.get("/gate/shut?timeout_ms=20").status, 504)

    def test_zero_expires_immediately(self):
        with GatedApp(self) as app:
            app.open_gate("ajar")
            self.assertEqual(app.get("/gate/ajar?timeout_ms=0").status, 504)

    def test_a_route_or_its_handler_can_lengthen_or_remove_it(self):
        with GatedApp(self, {"server.timeout_ms": 1500}) as app:
            app.open_gate("ajar")
            conns = [app.open_connection(build_request(f"GET {path}ms=1700")) for path in [
                "/endless/ajar?", "/gate/ajar?timeout_ms=60000&", "/gate/ajar?timeout_ms=-1&",
                "/gate/ajar?"]]
            self.assertEqual([conn.read().status for conn in conns], [200, 200, 200, 504])


class Disconnects(unittest.TestCase):
    def test_a_safe_request_is_cancelled_and_logs_no_error(self):
        with GatedApp(self) as app:
            for method in ["GET", "HEAD", "OPTIONS"]:
                for mode in ["close", "reset", "half_close"]:
                    getattr(app.suspend_request(method, f"{method}-{mode}"), mode)()
                    self.assertEqual(app.await_outcome(f"{method}-{mode}"), "OW_CANCELLED")
        self.assertEqual([line for line in app.logs if line["level"] == "error"], [])

    def test_a_disconnect_is_detected_behind_pipelined_requests(self):
        with GatedApp(self) as app:
            conn = app.suspend_request("GET", "ahead")
            conn.send(build_request("GET /thread") * 100)
            conn.close()
            self.assertEqual(app.await_outcome("ahead"), "OW_CANCELLED")

    def test_a_write_runs_to_its_end(self):
        with GatedApp(self) as app:
            for mode in ["close", "reset"]:
                getattr(app.suspend_request("POST", f"write-{mode}"), mode)()
                getattr(app.suspend_request("GET", f"witness-{mode}"), mode)()
                app.await_outcome(f"witness-{mode}")
                app.open_gate(f"write-{mode}")
                self.assertEqual(app.await_outcome(f"write-{mode}"), "OW_OK")

    def test_a_write_gets_a_response_after_a_half_close(self):
        with GatedApp(self) as app:
            conn = app.suspend_request("POST", "write")
            conn.half_close()
            app.get("/thread")
            app.open_gate("write")
            self.assertEqual((conn.read().body, conn.read_to_end()), (b"passed", b""))
