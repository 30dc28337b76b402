"""Memory for event streams and WebSockets: while they are idle, and as messages pass."""
import math
import socket
from contextlib import ExitStack

from . import procfs, responses
from .processes import InvalidRun
from .trial import Trial

COUNT, MESSAGES = 15_000, 1_000_000
CONCURRENCY = 10  # messages that are published before the subscribers read
MESSAGE = b"the price of item 1 is now 199"
UPGRADE = ("Connection: Upgrade", "Upgrade: websocket", "Sec-WebSocket-Version: 13",
           "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==")


def measure_event_streams(trial: Trial) -> list[float]:
    return _measure(trial, responses.build_request("/topics/prices"), b"HTTP/1.1 200 ")


def measure_websockets(trial: Trial) -> list[float]:
    return _measure(trial, responses.build_request("/ws/prices", UPGRADE), b"HTTP/1.1 101 ")


def _measure(trial: Trial, request: bytes, accepted: bytes) -> list[float]:
    with trial.start("/plaintext") as running, ExitStack() as stack:
        pids = procfs.list_process_tree(running.pid)
        empty = procfs.read_pss_kb(pids)
        subscribers = []
        for _ in range(COUNT):
            subscribers.append(stack.enter_context(responses.connect(running.port)))
            subscribers[-1].sendall(request)
            _read_until(subscribers[-1], accepted, 1)
        sizes = [procfs.read_pss_kb(pids)]
        for _ in range(math.ceil(MESSAGES / COUNT / CONCURRENCY)):
            _broadcast(running.port, subscribers)
            sizes.append(procfs.read_pss_kb(pids))
    return [(sizes[0] - empty) / COUNT, (max(sizes) - empty) / COUNT,
            (sizes[-1] - sizes[len(sizes) // 2]) / 1024]


def _broadcast(port: int, subscribers: list[socket.socket]) -> None:
    with responses.connect(port) as publisher:
        publisher.sendall(responses.build_request(f"/topics/prices?n={CONCURRENCY}", body=MESSAGE))
        _read_until(publisher, b"HTTP/1.1 2", 1)
    for subscriber in subscribers:
        _read_until(subscriber, MESSAGE, CONCURRENCY)


def _read_until(connection: socket.socket, expected: bytes, times: int) -> None:
    received = b""
    while received.count(expected) < times:
        if not (more := connection.recv(4096)):
            raise InvalidRun(f"a connection ended after {received[:200]!r}")
        received += more
