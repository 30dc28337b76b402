"""Memory per waiting request: the growth in PSS of a fresh server while requests are held open."""
import re
import socket
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace

from . import procfs, responses
from .launch import RunningServer
from .processes import InvalidRun
from .results import Sample
from .servers import Role
from .workloads import Waiting

WARM_REQUESTS = 100
WAIT_MS = 3500  # long enough to suspend them all, and within /fanout's deadline of 5 s
BATCH = 250  # its upstream calls fit the listen queue, whose overflow would cost a second
SETTLE_SECONDS = 0.2


def measure(running: RunningServer, waiting: Waiting) -> Sample:
    if waiting.peers_path and running.server.role is Role.PEER:
        waiting = replace(waiting, path=waiting.peers_path)
    _warm_up(running, waiting)
    pids = procfs.list_process_tree(running.pid)
    before = procfs.read_pss_kb(pids)
    with ExitStack() as stack:
        connections = _hold_requests(running, waiting, stack)
        time.sleep(SETTLE_SECONDS)
        growth = procfs.read_pss_kb(pids) - before
        _check_still_waiting(connections)
        for connection in connections:
            responses.check(waiting, responses.receive(connection))
    return Sample(growth / waiting.connections)


def _warm_up(running: RunningServer, waiting: Waiting) -> None:
    """One request at a time: that loads the code, and fills no pool that would hide the growth."""
    with responses.connect(running.port) as connection:
        for _ in range(WARM_REQUESTS):
            responses.send(connection, waiting.path.format(ms=1))
            responses.check(waiting, responses.receive(connection))


def _hold_requests(running: RunningServer, waiting: Waiting,
                   stack: ExitStack) -> list[socket.socket]:
    deadline = time.monotonic() + WAIT_MS / 1000
    connections: list[socket.socket] = []
    while len(connections) < waiting.connections:
        for _ in range(min(BATCH, waiting.connections - len(connections))):
            connections.append(stack.enter_context(responses.connect(running.port)))
            responses.send(connections[-1], waiting.path.format(ms=WAIT_MS))
        _await_count("calls were open at the upstream", len(connections) * waiting.upstream_calls,
                     lambda: _count_open_calls(running.upstream_port), deadline)
    _await_count("requests were read by the server", len(connections),
                 lambda: procfs.count_drained_connections(running.port), deadline)
    return connections


def _await_count(description: str, expected: int, count: Callable[[], int],
                 deadline: float) -> None:
    maximum = 0
    while (maximum := max(maximum, count())) < expected:
        if time.monotonic() > deadline:
            raise InvalidRun(f"only {maximum} of {expected} {description}")
        time.sleep(0.005)


def _count_open_calls(upstream_port: int) -> int:
    writing = re.findall(rb"Writing: (\d+)", responses.get(upstream_port, "/status"))
    return int(writing[0]) - 1  # the status request counts itself


def _check_still_waiting(connections: list[socket.socket]) -> None:
    if completed := responses.count_readable(connections):
        raise InvalidRun(f"{completed} requests had ended before memory was read")
