"""Drives a program, such as tests/apps/lifecycle.c, whose work waits at named gates."""
import tempfile
from pathlib import Path

from harness import App
from raw_http import RawConnection, build_request


class GatedApp(App):
    def __init__(self, test, settings=None, program="tests/lifecycle", **options):
        directory = tempfile.TemporaryDirectory()
        test.addCleanup(directory.cleanup)
        self._test, self.gates = test, Path(directory.name)
        super().__init__(program, {"test.gates": directory.name, **(settings or {})}, **options)
        test.addCleanup(self.kill)

    def open_connection(self, sent=b""):
        conn = RawConnection(self, sent)
        self._test.addCleanup(conn.close)
        return conn

    def suspend_request(self, method, gate):
        """Returns a connection whose request is waiting at `gate`."""
        conn = self.open_connection(build_request(f"{method} /gate/{gate}"))
        self.wait_for_log("waiting", gate)
        return conn

    def open_gate(self, gate):
        (self.gates / gate).touch()

    def await_outcome(self, gate):
        """Waits for the wait at `gate` to end, and returns its status."""
        return self.wait_for_log("ended", gate)["status"]
