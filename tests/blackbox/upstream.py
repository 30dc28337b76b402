"""A scripted HTTP server on loopback: a test chooses every byte that it sends."""
import contextlib
import socket
import struct
import threading
from dataclasses import dataclass

from harness import wait_until


def build_response(body=b"", status="200 OK", *headers):
    lines = [f"HTTP/1.1 {status}", f"Content-Length: {len(body)}", *headers, "", ""]
    return "\r\n".join(lines).encode() + body


@dataclass
class Request:
    method: str
    target: str
    headers: dict  # by lower-case name
    peer: "Peer"
    body: bytes = b""


class Peer:
    """The server's end of one connection."""

    def __init__(self, sock):
        self.sock = sock
        self.input = None
        self.ended = threading.Event()

    def send(self, data):
        self.sock.sendall(data)

    def shutdown_write(self):
        """Sends a FIN. Unlike close() and reset(), it is not only for a script to call."""
        socket.socket.shutdown(self.sock, socket.SHUT_WR)  # SSLSocket's would stop decrypting

    def close(self):
        self.input.close()
        self.sock.close()

    def reset(self):
        self.sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.close()

    def read_head(self):
        lines = []
        while (line := self.input.readline()) != b"\r\n":
            if not line:
                return None
            lines.append(line.decode("latin-1").rstrip("\r\n"))
        method, target, _ = lines[0].split(" ")
        fields = (line.split(": ", 1) for line in lines[1:])
        return Request(method, target, {name.lower(): value for name, value in fields}, self)


def echo_target(request):
    request.peer.send(build_response(request.target.encode()))


def hang(request):
    """Sends nothing. The test may respond later, through `request.peer`."""


def send_then_close(data):
    return lambda request: (request.peer.send(data), request.peer.close())


def send_then_reset(data):
    return lambda request: (request.peer.send(data), request.peer.reset())


class Upstream:
    """Responds by `script[path]`: bytes, or a function of the request. The default is the target.

    A path in `early` gets its response before its body is read. `tls` is an ssl.SSLContext. With
    `start=False` connections are refused until start(), or hang after fill_accept_queue().
    """

    def __init__(self, host="127.0.0.1", port=0, tls=None, start=True):
        self.script, self.early = {}, set()
        self.requests, self.peers = [], []
        self.tls = tls
        self._filler = None
        self._listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
        try:
            self._listener.bind((host, port))
        except OSError:
            self._listener.close()
            raise
        self.host, self.port = host, self._listener.getsockname()[1]
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        if start:
            self.start()

    def url(self, host=None):
        host = host or (f"[{self.host}]" if ":" in self.host else self.host)
        return f"{'https' if self.tls else 'http'}://{host}:{self.port}"

    def start(self):
        self._listener.listen(1024)
        self._acceptor.start()

    def fill_accept_queue(self):
        """Fills the accept queue, so that the kernel drops further connection attempts."""
        self._listener.listen(0)
        self._filler = socket.create_connection((self.host, self.port))

    def get_requests(self, target):
        return [request for request in list(self.requests) if request.target == target]

    def wait_for_request(self, target, count=1):
        """Waits for `count` requests for `target`, and returns the last of them."""
        wait_until(lambda: len(self.get_requests(target)) >= count,
                   f"{count} requests for {target}")
        return self.get_requests(target)[count - 1]

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                sock, _ = self._listener.accept()
                sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                peer = Peer(sock)
                self.peers.append(peer)
                threading.Thread(target=self._serve, args=[peer], daemon=True).start()

    def _serve(self, peer):
        with contextlib.suppress(OSError):
            if self.tls:
                peer.sock = self.tls.wrap_socket(peer.sock, server_side=True)
            with peer.sock, peer.sock.makefile("rb") as peer.input:
                while not peer.input.closed and (request := peer.read_head()):
                    self._respond(request)
        peer.ended.set()

    def _respond(self, request):
        path = request.target.partition("?")[0]
        if path not in self.early:
            request.body = request.peer.input.read(int(request.headers.get("content-length", 0)))
        action = self.script.get(path, echo_target)
        self.requests.append(request)
        if callable(action):
            action(request)
        else:
            request.peer.send(action)

    def close(self):
        with contextlib.suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        if self._acceptor.ident:
            self._acceptor.join()
        self._listener.close()
        if self._filler:
            self._filler.close()
