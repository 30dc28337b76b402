"""The order of runs. Timings drift between minutes, so each workload interleaves the servers."""
import os
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from . import load, piped, saturated, waiting
from .cases import Case
from .launch import Launcher, RunningServer
from .openloop import Clients
from .results import Results
from .servers import Role, Server
from .trial import Trial
from .workloads import Load, Waiting, Piped, Saturated, Workload


def run_loads(launcher: Launcher, servers: Sequence[Server], loads: Sequence[Load], rounds: int,
              seconds: float, results: Results) -> None:
    every_core = (*launcher.server_cores, *os.sched_getaffinity(0))
    for setup in dict.fromkeys(each.setup for each in loads):
        with setup.start() as settings:
            _run_interleaved(
                replace(launcher, server_cores=every_core) if setup.both_cores else launcher,
                [replace(each, environment=each.environment | settings) for each in servers],
                [each for each in loads if each.setup is setup], rounds, seconds, results)


def _run_interleaved(launcher: Launcher, servers: Sequence[Server], loads: Sequence[Load],
                     rounds: int, seconds: float, results: Results) -> None:
    with ExitStack() as stack:
        ready: list[RunningServer] = []
        for server in servers:
            server_loads = [each for each in loads if _can_serve(server, each)]
            if not server_loads:
                continue
            print(f"Warming {server.name}", file=sys.stderr)
            with results.attempt(server_loads[0], server):
                ready.append(stack.enter_context(launcher.start(server)))
                for each in server_loads:
                    with results.attempt(each, server):
                        load.warm_up(ready[-1], each,
                                     server.warm_seconds / min(len(server_loads), 15))

        for index in range(rounds if ready else 0):
            print(f"CPU, round {index + 1} of {rounds}", file=sys.stderr)
            # Reversing every other round cancels a steady drift.
            order = ready[::-1] if index % 2 else ready
            for each in loads:
                for running in (r for r in order if _can_serve(r.server, each)):
                    with results.attempt(each, running.server):
                        results.add(each, running.server, load.measure(running, each, seconds))


def run_memory(launcher: Launcher, servers: Sequence[Server], workloads: Sequence[Waiting | Piped],
               rounds: int, results: Results) -> None:
    for index in range(rounds if workloads else 0):
        print(f"Memory, round {index + 1} of {rounds}", file=sys.stderr)
        for each in workloads:
            for server in (s for s in servers if s.role is not Role.FLOOR and _has_route(s, each)):
                with results.attempt(each, server), launcher.start(server) as running:
                    results.add(each, server, piped.measure(running, each)
                                if isinstance(each, Piped) else waiting.measure(running, each))


def run_saturated(launcher: Launcher, servers: Sequence[Server], workloads: Sequence[Saturated],
                  rounds: int, seconds: float, results: Results) -> None:
    for each in workloads:
        for server in (s for s in servers if s.role is Role.PROBE):
            print(f"Filling the pool of {server.name}", file=sys.stderr)
            with results.attempt(each, server), launcher.start(server) as running:
                for sample in saturated.measure(running, each, rounds, seconds):
                    results.add(each, server, sample)


def run_cases(launcher: Launcher, servers: Sequence[Server], cases: Sequence[Case],
              generator: Path, seconds: float, results: Results) -> None:
    """Once each, with a peer's first variant, and with the probe's default limit on calls."""
    for case in cases:
        competitors: dict[str, Server] = {}
        for server in servers:
            if server.role is Role.PROBE or server.column in case.peers:
                competitors.setdefault(server.column, server)
        for server in competitors.values():
            settings = {k: v for k, v in server.environment.items() if k != "UPSTREAM_LIMIT"}
            trial = Trial(launcher, replace(server, environment=settings),
                          Clients(generator, case.fresh), seconds)
            with results.attempt(case, server):
                results.add_values(case, server, case.measure(trial))


def _has_route(server: Server, workload: Workload) -> bool:
    route = (workload.peers_path or workload.path).partition("?")[0]
    return server.routes is None or route in server.routes


def _can_serve(server: Server, workload: Load) -> bool:
    if not _has_route(server, workload):
        return False
    if workload.setup.needs_drivers and not server.has_drivers:
        return False
    if server.role is Role.PEER and workload.peers is not None:
        return server.column in workload.peers
    return server.role is not Role.FLOOR or workload.has_floor
