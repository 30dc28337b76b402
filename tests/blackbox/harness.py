"""Starts the project's programs and sends requests to them, for the black-box tests."""
import http.client
import json
import os
import signal
import socket
import subprocess
import threading
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("BUILD_DIR", ROOT / "build")).resolve()

# The timeout for events that should be immediate. Only a failing test reaches it.
TIMEOUT_SECONDS = 20


def wait_until(condition, description, pause=0.005, timeout=TIMEOUT_SECONDS):
    """Polls condition() every `pause` seconds, and returns its first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"timed out after {timeout} s waiting for {description}")
        time.sleep(pause)
    return value


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def get_preload_env(name):
    """Returns the environment variables that load tests/preload/NAME.c with LD_PRELOAD."""
    return {"LD_PRELOAD": BUILD / f"tests/{name}.so",
            "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"}


def list_children(pid):
    """Returns the ids of the child processes of `pid`, including zombies."""
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


class Response:
    """One response, read from a file by the standard library's parser."""

    def __init__(self, response):
        self.status = response.status
        self.headers = response.headers
        self.body = response.read()

    @property
    def text(self):
        return self.body.decode()

    @property
    def json(self):
        return json.loads(self.body)


class App:
    """A running program, on a free port. Settings are given as {"server.loops": 2}.

    Leaving the `with` block stops it, and fails unless it exits cleanly: that is where a
    sanitizer's report of a leak or a race becomes a test's failure. With `listening=False` it
    is not waited for, and has no address. `wrapper` is a command that runs it.

    `process` is the supervisor, which takes the signals. `pid` is the worker that serves. The
    supervisor would hide a crash, so an abnormal worker exit fails the test, unless `crashes`.
    """

    def __init__(self, program, settings=None, env=None, listening=True, crashes=False,
                 wrapper=(), **popen):
        # No lookup may leave this machine: a test that needs DNS names its own resolver.
        # A busy machine would shed requests, so tests of shedding set server.queue_ms.
        settings = {"server.port": 0, "server.loops": 1, "log.format": "json",
                    "dns.servers": "127.0.0.1:9", "server.queue_ms": "off", **(settings or {})}
        flags = [f"--{name}={value}" for name, value in settings.items()]
        self.logs, self.stray_output, self._crashes = [], [], crashes
        self.process = subprocess.Popen(
            [*wrapper, BUILD / program, *flags], stdin=subprocess.DEVNULL, stderr=subprocess.PIPE,
            env={**os.environ, **{k: str(v) for k, v in (env or {}).items()}}, **popen)
        self._reader = threading.Thread(target=self._read_logs, daemon=True)
        self._reader.start()
        if listening:
            self.await_address()

    def await_address(self):
        """Waits for a worker to listen, and takes the address of the newest."""
        try:
            self.wait_for_log("listening")
            address = self.get_logs("listening")[-1]["url"].split("://")[1]
        except BaseException:
            self.kill()
            raise
        host, port = address.rsplit(":", 1)
        self.host, self.port = host.strip("[]"), int(port)

    @property
    def pid(self):
        return self.get_logs("listening")[-1]["pid"]

    def get_logs(self, message):
        """Returns the log lines received so far with `message`."""
        return [line for line in list(self.logs) if line["message"] == message]

    def wait_for_nth_log(self, message, number):
        """Waits for occurrence `number`, counting from 1, of the log line with `message`."""
        return wait_until(lambda: self.get_logs(message)[number - 1:], f"{message!r} {number}")[0]

    def reload(self):
        """Sends SIGHUP, and waits until a new worker has replaced the old one."""
        counts = {message: len(self.get_logs(message)) for message in ["listening", "retiring"]}
        self.process.send_signal(signal.SIGHUP)
        for message, count in counts.items():
            self.wait_for_nth_log(message, count + 1)

    def _read_logs(self):
        with self.process.stderr as lines:
            for line in lines:
                try:
                    self.logs.append(dict(json.loads(line)))
                except (ValueError, TypeError):
                    self.stray_output.append(line.decode(errors="replace"))

    def wait_for_log(self, message, containing=""):
        """Waits for the first log line with `message` that has `containing` in some field."""
        def find_line():
            ended = not self._reader.is_alive()
            for line in list(self.logs):
                if line["message"] == message and any(containing in str(v) for v in line.values()):
                    return line
            assert not ended, (
                f"the process exited without logging {message!r}: {self.logs} {self.stray_output}")
        return wait_until(find_line, f"the log line {message!r} with {containing!r}")

    def connect(self):
        sock = socket.create_connection((self.host, self.port), timeout=TIMEOUT_SECONDS)
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return sock

    def request(self, method, path, body=None, headers=None):
        connection = http.client.HTTPConnection(self.host, self.port, timeout=TIMEOUT_SECONDS)
        try:
            connection.request(method, path, body, headers or {})
            return Response(connection.getresponse())
        finally:
            connection.close()

    def get(self, path, headers=None):
        return self.request("GET", path, headers=headers)

    def wait(self):
        """Waits for the process to exit, and returns its exit status."""
        try:
            status = self.process.wait(TIMEOUT_SECONDS)
        finally:
            self.kill()
        ended = self.get_logs("worker ended")
        assert self._crashes or not ended, f"{ended}\n{''.join(self.stray_output)}"
        return status

    def kill(self):
        self.process.kill()
        self.process.wait()
        self._reader.join()

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        status = self.wait()
        assert status == 0 and not self.stray_output, (
            f"exit status {status}:\n{''.join(self.stray_output)}")

    def __enter__(self):
        return self

    def __exit__(self, error_type, *_):
        if error_type:
            self.kill()
            print("".join(self.stray_output), *self.logs[-10:], sep="\n")
        else:
            self.stop()
