"""Cases in which the serving process is replaced under load."""
import math
import os
import signal
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

from . import openloop, procfs, responses
from .openloop import Phase
from .processes import InvalidRun, run_listener
from .trial import MARGIN_SECONDS, UNTIL_STOPPED, Trial

LOAD = Phase(1000, UNTIL_STOPPED)
# About twenty requests are in flight at any moment.
SLOW_PATH = "/wait?ms=20"
RELOADS, RELOAD_INTERVAL_SECONDS = 20, 0.15
CLIENT_TIMEOUT_SECONDS = 5
BALANCER = Path(__file__).with_name("haproxy.cfg")


def run_crash(trial: Trial) -> list[float]:
    with (trial.start("/plaintext") as running,
          trial.clients.start(running.port, "/plaintext", LOAD) as traffic):
        time.sleep(MARGIN_SECONDS)
        with responses.connect(running.port) as connection, suppress(ConnectionResetError):
            requested = time.monotonic()
            responses.send(connection, "/crash")
            if response := connection.recv(200):
                raise InvalidRun(f"/crash responded with {response!r}")
        died = time.monotonic()
        time.sleep(MARGIN_SECONDS)
        requests = traffic.stop()
    served = min((each.ended for each in requests if each.useful and each.sent > died),
                 default=math.inf)
    return [(served - requested) * 1000, openloop.count(requests, "refused")]


def run_reloads(trial: Trial) -> list[float]:
    with (trial.start(SLOW_PATH) as running,
          trial.clients.start(running.port, SLOW_PATH, LOAD) as traffic):
        time.sleep(MARGIN_SECONDS)
        replaced = _reload(running.pid)
        time.sleep(RELOAD_INTERVAL_SECONDS)
        return [replaced, openloop.count_failures(traffic.stop())]


def run_rolling_restart(trial: Trial) -> list[float]:
    servers = [replace(trial.server, variant=name) for name in ("A", "B")]
    with ExitStack() as stack:
        instances = [stack.enter_context(ExitStack()) for _ in servers]
        ports = [instance.enter_context(trial.launcher.start(server)).port
                 for instance, server in zip(instances, servers)]
        _, front = stack.enter_context(run_listener(
            ["haproxy", "-db", "-f", str(BALANCER)],
            {"PORT_A": str(ports[0]), "PORT_B": str(ports[1])},
            trial.launcher.work_dir / "haproxy.log"))
        with trial.clients.start(front, SLOW_PATH, LOAD) as traffic:
            for instance, server, port in zip(instances, servers, ports):
                time.sleep(MARGIN_SECONDS)
                instance.close()
                instance.enter_context(trial.launcher.start(server, port))
            time.sleep(MARGIN_SECONDS)
            requests = traffic.stop()
    return [openloop.count_failures(requests)]


def _reload(supervisor: int) -> int:
    """Returns how many workers were replaced, since an ignored signal also loses no request."""
    def list_workers() -> set[int]:
        return set(procfs.list_process_tree(supervisor)) - {supervisor}

    seen = list_workers()
    for _ in range(RELOADS):
        os.kill(supervisor, signal.SIGHUP)
        time.sleep(RELOAD_INTERVAL_SECONDS)
        if not _wait_until(lambda: bool(list_workers() - seen)):
            break
        seen |= list_workers()
    _wait_until(lambda: len(list_workers()) <= 1)
    return len(seen - list_workers())


def _wait_until(condition: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + CLIENT_TIMEOUT_SECONDS
    while not (holds := condition()) and time.monotonic() < deadline:
        time.sleep(0.05)
    return holds
