"""The application `observed`, its upstream, and its diagnostics listener."""
import contextlib
import http.client
import socket
from urllib.parse import urlsplit

from harness import TIMEOUT_SECONDS, App, Response, wait_until
from upstream import Upstream, hang

PAGES = ["/", "/metrics", "/requests", "/recent", "/history"]


def send_request(url, path, headers=None, method="GET"):
    connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=TIMEOUT_SECONDS)
    with contextlib.closing(connection):
        connection.request(method, path, headers=headers or {})
        return Response(connection.getresponse())


class Observed(App):
    def __init__(self, case, settings=None, **options):
        self.stock = Upstream()
        case.addCleanup(self.stock.close)
        self.stock.script.update({"/hang": hang, "/job": hang})
        self._gate, theirs = socket.socketpair()
        self._clients = contextlib.ExitStack()
        with theirs:
            super().__init__("tests/observed", {"upstream.stock.url": self.stock.url(),
                                                **(settings or {})}, stdout=theirs, **options)
        case.addCleanup(self._gate.close)

    @property
    def url(self):
        return self.get_logs("diagnostics")[-1]["url"]

    def get_diagnostics(self, path, headers=None, method="GET"):
        return send_request(self.url, path, headers, method)

    def get_metrics(self):
        lines = [line
                 for line in self.get_diagnostics("/metrics").text.splitlines() if line[0] != "#"]
        return {name: float(value) for name, value in (line.rsplit(" ", 1) for line in lines)}

    def await_metric(self, series, value):
        wait_until(lambda: self.get_metrics().get(series) == value, f"{series} to be {value}")

    def begin_request(self, path, *headers):
        """Sends a request, and leaves it in flight until the end of the `with` block."""
        sock = self._clients.enter_context(self.connect())
        sock.sendall("\r\n".join([f"GET {path} HTTP/1.1", "Host: x", *headers, "", ""]).encode())
        return sock

    def release(self):
        """Resumes every request to /hold."""
        self._gate.send(b"x")

    def __exit__(self, *error):
        with contextlib.suppress(OSError):
            self.release()
        self._clients.close()
        super().__exit__(*error)
