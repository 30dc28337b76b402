"""A raw HTTP/1 client for the server tests: sends exact bytes and parses responses strictly."""
import contextlib
import os
import socket
import struct
import threading
import unittest
from pathlib import Path

from harness import App

SANITIZED = bool(os.environ.get("SANITIZE"))


def build_request(line, *headers, body=b"", version="HTTP/1.1"):
    """Returns a request with a Host header, and with Content-Length if it has a `body`."""
    length = [f"Content-Length: {len(body)}"] if body else []
    return "\r\n".join([f"{line} {version}", "Host: test", *headers, *length, "", ""]).encode(
        "latin-1") + body


def encode_chunks(*chunks):
    return b"".join(b"%x\r\n%s\r\n" % (len(chunk), chunk) for chunk in chunks) + b"0\r\n\r\n"


def read_memory_bytes(app, figure):
    """Returns a field of /proc/PID/status, such as VmRSS, in bytes."""
    status = Path(f"/proc/{app.pid}/status").read_text()
    return int(status.split(f"{figure}:")[1].split()[0]) * 1024


def count_descriptors(app):
    return len(os.listdir(f"/proc/{app.pid}/fd"))


class RawResponse:
    """One response. Names of headers are in lower case."""

    def __init__(self, file, bodiless):
        line = file.readline()
        assert line.startswith(b"HTTP/1.1 "), f"not a status line: {line[:200]!r}"
        self.status = int(line.split()[1])
        self.headers = {}
        while (line := file.readline()) != b"\r\n":
            assert line.endswith(b"\r\n"), f"not a header: {line!r}"
            name, value = line[:-2].decode("latin-1").split(": ", 1)
            self.headers[name.lower()] = value
        length = 0 if bodiless else int(self.headers.get("content-length", 0))
        self.body = file.read(length)
        assert len(self.body) == length, f"the body ended after {len(self.body)} of {length} bytes"


class RawConnection:
    """A connection to an application."""

    def __init__(self, app, sent=b""):
        self.socket = app.connect()
        self._file = self.socket.makefile("rb")
        self.send(sent)

    def send(self, data):
        if data:
            self.socket.sendall(data)

    @contextlib.contextmanager
    def send_in_background(self, data):
        """Sends from another thread, for more than fits in the sockets' buffers."""
        thread = threading.Thread(target=self.send, args=[data], daemon=True)
        thread.start()
        yield
        thread.join()

    def await_response(self):
        """Waits for a response's first byte without consuming it. Returns False at EOF."""
        return bool(self._file.peek(1))

    def read_bytes(self, count):
        """Returns `count` bytes, or fewer at EOF."""
        return self._file.read(count)

    def read(self, bodiless=False):
        return RawResponse(self._file, bodiless)

    def send_request(self, data, bodiless=False):
        self.send(data)
        return self.read(bodiless)

    def read_to_end(self):
        """Returns all bytes up to EOF. A connection reset raises an error."""
        return self._file.read()

    def half_close(self):
        self.socket.shutdown(socket.SHUT_WR)

    def reset(self):
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.close()

    def close(self):
        self._file.close()
        self.socket.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


class ServerTest(unittest.TestCase):
    """Tests that share one running program."""

    program = "probe"
    settings = {}

    @classmethod
    def setUpClass(cls):
        cls.app = App(cls.program, cls.settings)
        cls.addClassCleanup(cls.app.stop)

    def connect(self, sent=b""):
        conn = RawConnection(self.app, sent)
        self.addCleanup(conn.close)
        return conn

    def assert_response(self, response, status, body):
        self.assertEqual((response.status, response.body), (status, body))

    def assert_last_response(self, conn, status):
        """Asserts that the next response has `status`, and that a graceful close follows it."""
        response = conn.read()
        self.assertEqual((response.status, response.headers.get("connection")), (status, "close"),
                         response.body[:200])
        self.assertEqual(conn.read_to_end(), b"")
        return response
