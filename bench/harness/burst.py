"""Many requests at once, timed from the first that is sent to each response.

Connecting comes before the clock starts and reading after it stops, so the time holds one write
and one wake-up a request that are not the server's.
"""
import select
import time
from contextlib import ExitStack
from dataclasses import dataclass

from . import responses
from .processes import InvalidRun


@dataclass(frozen=True)
class Response:
    status: int
    seconds: float


def run(port: int, path: str, count: int, timeout: float) -> list[Response]:
    with ExitStack() as stack, select.epoll() as poll:
        connections = [stack.enter_context(responses.connect(port)) for _ in range(count)]
        for connection in connections:
            poll.register(connection, select.EPOLLIN | select.EPOLLONESHOT)
        responses.get(port, "/plaintext")  # the server has now accepted them all

        start = time.monotonic()
        for connection in connections:
            responses.send(connection, path)
        elapsed: dict[int, float] = {}
        while len(elapsed) < count:
            events = poll.poll(timeout)
            if not events:
                raise InvalidRun(f"{count - len(elapsed)} of {count} requests got no response")
            elapsed.update(dict.fromkeys((fd for fd, _ in events), time.monotonic() - start))
        results = [Response(_parse_status(each.recv(4096)), elapsed[each.fileno()])
                   for each in connections]
    return results


def _parse_status(response: bytes) -> int:
    if not response.startswith(b"HTTP/1.1 "):
        raise InvalidRun(f"malformed response: {response[:200]!r}")
    return int(response.split()[1])
