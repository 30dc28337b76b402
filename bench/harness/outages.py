"""Cases in which the upstream hangs, or fails."""
import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from . import openloop, procfs
from .openloop import Phase
from .processes import HOST
from .trial import MARGIN_SECONDS, UNTIL_STOPPED, Trial

BACKLOG_RATE, UNRELATED_RATE, CALL_RATE = 2000, 500, 200
RECOVERY_TIMEOUT_SECONDS = 7
FILL_SECONDS = 7  # by default a call may queue for 5 s, so the backlog grows at least that long


class _Upstream(ThreadingHTTPServer):
    """Responds to every call with `status`, and records each call."""
    request_queue_size = 1024

    def __init__(self) -> None:
        super().__init__((HOST, 0), _Handler)
        self.status = 200
        self.responses: list[int] = []

    def handle_error(self, request: object, client_address: object) -> None:
        """A caller may disconnect at any time."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: _Upstream

    def do_GET(self) -> None:
        status = self.server.status
        self.server.responses.append(status)
        self.wfile.write(b"HTTP/1.1 %d \r\nContent-Length: 2\r\n\r\n{}" % status)


def run_hanging_upstream(trial: Trial) -> list[float]:
    """The callers never time out, so only the server can bound the backlog."""
    callers = replace(trial.clients, timeout=UNTIL_STOPPED)
    seconds = max(trial.seconds, FILL_SECONDS)
    with (trial.start("/relay") as running,
          trial.clients.start(running.port, "/plaintext",
                              Phase(UNRELATED_RATE, UNTIL_STOPPED)) as unrelated_clients):
        pids = procfs.list_process_tree(running.pid)
        megabytes = [procfs.read_pss_kb(pids) / 1024]
        with (_suspend_process(running.upstream_pid),
              callers.start(running.port, "/relay", Phase(BACKLOG_RATE, 2 * seconds))):
            for share in (1, 0.5):
                time.sleep(share * seconds)
                megabytes.append(procfs.read_pss_kb(pids) / 1024)
            requests = unrelated_clients.stop()
    return [openloop.get_useful_p99_ms(requests), openloop.count_failures(requests),
            megabytes[2] - megabytes[0], megabytes[2] - megabytes[1]]


def run_failing_upstream(trial: Trial) -> list[float]:
    with (_serve_upstream() as upstream,
          trial.start("/relay", UPSTREAM_PORT=str(upstream.server_port)) as running):
        upstream.status = 503
        upstream.responses.clear()
        with trial.clients.start(running.port, "/relay", Phase(CALL_RATE, UNTIL_STOPPED)) as calls:
            time.sleep(trial.seconds)
            upstream.status, recovered = 200, time.monotonic()
            while (upstream.responses.count(200) < CALL_RATE * MARGIN_SECONDS
                   and time.monotonic() < recovered + RECOVERY_TIMEOUT_SECONDS):
                time.sleep(0.05)
            requests = calls.stop()
    made = sum(each.sent < recovered for each in requests)
    return [upstream.responses.count(503) / max(1, made),
            openloop.get_recovery_seconds(requests, recovered)]


@contextmanager
def _suspend_process(pid: int) -> Iterator[None]:
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


@contextmanager
def _serve_upstream() -> Iterator[_Upstream]:
    with _Upstream() as upstream:
        threading.Thread(target=upstream.serve_forever, args=(0.05,)).start()
        try:
            yield upstream
        finally:
            upstream.shutdown()
