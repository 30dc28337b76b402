"""Plain requests, to check that a server's response is correct before its cost is measured."""
import gzip
import json
import re
import select
import socket
import ssl
from http.client import HTTPException, HTTPResponse

from .processes import HOST, InvalidRun
from .workloads import ExpectedBody, Load, Workload

TIMEOUT_SECONDS = 10


def connect(port: int) -> socket.socket:
    return socket.create_connection((HOST, port), TIMEOUT_SECONDS)


def _wrap_tls(plain: socket.socket, ca_file: str | None) -> socket.socket:
    if not ca_file:
        return plain
    return ssl.create_default_context(cafile=ca_file).wrap_socket(plain, server_hostname=HOST)


def build_request(path: str, headers: tuple[str, ...] = (), body: bytes = b"") -> bytes:
    lines = [f"{'POST' if body else 'GET'} {path} HTTP/1.1", f"Host: {HOST}", *headers]
    if body:
        lines.append(f"Content-Length: {len(body)}")
    return "\r\n".join([*lines, "", ""]).encode() + body


def send(connection: socket.socket, path: str) -> None:
    connection.sendall(build_request(path))


def _read(connection: socket.socket) -> tuple[HTTPResponse, bytes]:
    try:
        with HTTPResponse(connection) as response:
            response.begin()
            body = response.read()
    except HTTPException as error:
        raise InvalidRun(f"malformed response: {error!r}") from error
    if response.status != 200:
        raise InvalidRun(f"a response had status {response.status}")
    return response, body


def receive(connection: socket.socket) -> bytes:
    response, body = _read(connection)
    return gzip.decompress(body) if response.getheader("Content-Encoding") == "gzip" else body


def count_readable(connections: list[socket.socket]) -> int:
    """Returns how many of `connections` are readable."""
    poll = select.poll()
    for connection in connections:
        poll.register(connection, select.POLLIN)
    return len(poll.poll(0))


def get(port: int, path: str) -> bytes:
    with connect(port) as connection:
        send(connection, path)
        return receive(connection)


def fetch_cookie(port: int, path: str) -> str:
    """Returns NAME=VALUE of the cookie that the first response sets."""
    with connect(port) as connection:
        send(connection, path)
        return _read(connection)[0].getheader("Set-Cookie", "").partition(";")[0]


def try_once(port: int, load: Load, ca_file: str | None) -> None:
    """Uses TLS if `ca_file` is given."""
    with connect(port) as plain, _wrap_tls(plain, ca_file) as connection:
        connection.sendall(build_request(load.path, load.headers, load.body))
        check(load, receive(connection))


def check(workload: Workload, body: bytes) -> None:
    if not _matches(workload.response, body):
        raise InvalidRun(f"the response was {body[:200]!r}, not {workload.response!r:.200}")


def _matches(expected: ExpectedBody, body: bytes) -> bool:
    if isinstance(expected, bytes):
        return body == expected
    if isinstance(expected, tuple):
        return bool(re.search(b".*".join(map(re.escape, expected)), body, re.DOTALL))
    try:
        value = json.loads(body)
    except ValueError:
        return False
    return isinstance(value, dict) and all(value.get(k) == v for k, v in expected.items())
