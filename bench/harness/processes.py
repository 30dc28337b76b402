"""Runs a program that listens on a port, and stops it with all that it started."""
import os
import signal
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from . import procfs

HOST = "127.0.0.1"
START_SECONDS = 20
STOP_SECONDS = 3


class InvalidRun(Exception):
    """A run is excluded from the results. The message gives the reason."""


@contextmanager
def run_listener(command: list[str], settings: dict[str, str],
                 log: Path, port: int = 0) -> Iterator[tuple[int, int]]:
    """Runs `command` with PORT, a free one by default, and gives its process id and that port."""
    port = port or _find_free_port()
    with log.open("w") as output:
        process = subprocess.Popen(
            command, cwd=log.parent, env=os.environ | settings | {"PORT": str(port)},
            stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True)
    try:
        deadline = time.monotonic() + START_SECONDS
        while not _is_accepting(port):
            if process.poll() is not None or time.monotonic() > deadline:
                raise InvalidRun(f"it did not start; see {log}")
            time.sleep(0.02)
        yield process.pid, port
    finally:
        _stop(process)


def _find_free_port() -> int:
    with socket.socket() as trial:
        trial.bind((HOST, 0))
        return int(trial.getsockname()[1])


def _is_accepting(port: int) -> bool:
    with socket.socket() as trial:
        return trial.connect_ex((HOST, port)) == 0


def _stop(process: "subprocess.Popen[bytes]") -> None:
    process.terminate()
    try:
        process.wait(STOP_SECONDS)
    except subprocess.TimeoutExpired:
        for pid in procfs.list_process_tree(process.pid):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        process.wait()
