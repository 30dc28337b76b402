"""Shutdown while the thread pool is busy."""
import signal
import unittest

from lifecycle import GatedApp
from raw_http import build_request


class Stopping(unittest.TestCase):
    def stop_with_work(self, shutdown_ms):
        """Returns the application, a request on the one thread, and a request in the queue."""
        app = GatedApp(self, {"pool.threads": 1, "server.shutdown_ms": shutdown_ms},
                       "tests/blocking")
        conns = [app.suspend_request("POST", "busy"),
                 app.open_connection(build_request("POST /count?tag=queued"))]
        app.wait_for_log("arrived", "queued")
        app.process.send_signal(signal.SIGTERM)
        app.wait_for_log("stopping")
        return app, conns

    def assert_statuses(self, conns, status):
        for conn in conns:
            self.assertEqual(conn.read().status, status)
            conn.close()

    def test_running_and_queued_actions_finish(self):
        app, conns = self.stop_with_work("off")
        app.open_gate("busy")
        self.assert_statuses(conns, 200)
        self.assertEqual((app.wait(), app.stray_output), (0, []))

    def test_at_the_limit_clients_get_503_and_the_job_is_still_waited_for(self):
        app, conns = self.stop_with_work(1)
        self.assert_statuses(conns, 503)
        app.open_gate("busy")
        self.assertEqual(app.await_outcome("busy"), "OW_CANCELLED")
        self.assertEqual((app.wait(), app.stray_output), (0, []))

    def test_a_stuck_job_cannot_keep_the_process_alive(self):
        app, conns = self.stop_with_work(1)
        self.assert_statuses(conns, 503)
        self.assertEqual((app.wait(), app.stray_output), (1, []))
        app.wait_for_log("exiting with a pool job or a shield still running")
