"""Server CPU per request, over a window in which every connection is already busy."""
import json
import math
import mmap
import signal
import subprocess
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

from . import procfs, responses
from .launch import RunningServer
from .processes import HOST, InvalidRun
from .responses import TIMEOUT_SECONDS
from .results import Sample
from .servers import Role
from .workloads import Load

SCRIPT = Path(__file__).with_name("wrk.lua")
# The window opens after this long, and once each connection has averaged this many requests.
RAMP_UP_SECONDS = 0.3
RAMP_UP_REQUESTS = 8
H2_RAMP_UP_MS = 500


@dataclass(frozen=True)
class _Reading:
    at: float
    requests: int
    cpu: procfs.CpuTime


# Its two ends, and the p99 latency in microseconds.
_Window = tuple[_Reading, _Reading, float]


def warm_up(running: RunningServer, load: Load, seconds: float) -> None:
    _drive_load(running, load, seconds, "strict")


def measure(running: RunningServer, load: Load, seconds: float) -> Sample:
    return _drive_load(running, load, seconds, "fast")


def _drive_load(running: RunningServer, load: Load, seconds: float, mode: str) -> Sample:
    if load.peers_path and running.server.role is Role.PEER:
        load = replace(load, path=load.peers_path)
    if load.returns_cookie:
        cookie = responses.fetch_cookie(running.port, load.path)
        load = replace(load, headers=(*load.headers, f"Cookie: {cookie}"))
    ca_file = running.server.environment.get("TLS_AUTHORITY")
    responses.try_once(running.port, load, ca_file)
    origin = f"{'https' if ca_file else 'http'}://{HOST}:{running.port}"
    pids = procfs.list_process_tree(running.pid)
    first, last, p99_us = (_run_h2load(origin, pids, load, seconds) if load.streams
                           else _run_wrk(origin, pids, load, seconds, mode))
    if procfs.list_process_tree(running.pid) != pids:
        raise InvalidRun("the server's processes changed")
    requests = last.requests - first.requests
    if not requests:
        raise InvalidRun("no request got a response")
    cpu = _get_cpu_seconds(first.cpu, last.cpu, len(pids))
    return Sample(cpu / requests * 1e6, requests / (last.at - first.at), p99_us / 1000)


def _run_wrk(origin: str, pids: list[int], load: Load, seconds: float, mode: str) -> _Window:
    with tempfile.NamedTemporaryFile(buffering=0) as file:
        file.write(bytes(8) + responses.build_request(load.path, load.headers, load.body))
        command = [
            "wrk", "-t1", f"-c{load.connections}", f"-d{math.ceil(seconds) + TIMEOUT_SECONDS + 1}s",
            f"--timeout={TIMEOUT_SECONDS}s", "-s", str(SCRIPT),
            f"{origin}/", "--", str(load.pipeline), file.name, mode,
        ]
        with (mmap.mmap(file.fileno(), 8) as shared, memoryview(shared).cast("Q") as counter,
              subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as wrk):
            try:
                _ramp_up(load, counter)
                first = _take_reading(pids, counter[0])
                time.sleep(seconds)
                last = _take_reading(pids, counter[0])
            finally:
                wrk.send_signal(signal.SIGINT)
                output = wrk.communicate()[0]
    if wrk.returncode:
        raise InvalidRun(f"wrk exited with {wrk.returncode}")
    totals = json.loads(output.splitlines()[-1])
    if totals["not_200"] or totals["socket_errors"]:
        raise InvalidRun(f"{totals['not_200']} responses were not 200, "
                         f"and there were {totals['socket_errors']} socket errors")
    return first, last, totals["p99_us"]


def _run_h2load(origin: str, pids: list[int], load: Load, seconds: float) -> _Window:
    """h2load reports when its window opens and closes, and logs each request in it."""
    readings, output = [], ""
    with tempfile.NamedTemporaryFile("r") as log:
        command = ["h2load", f"-c{load.connections}", f"-m{load.streams}",
                   f"--warm-up-time={H2_RAMP_UP_MS}ms", f"--duration={round(seconds * 1000)}ms",
                   f"--log-file={log.name}", origin + load.path]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as h2load:
            for line in h2load.stdout or ():
                output += line
                if line.startswith("Main benchmark duration is"):
                    readings.append(_take_reading(pids, 0))
        responses = [line.split()[1:] for line in log]
    statuses = {each[0] for each in responses} - {"0"}  # a head that came before the window
    if (h2load.returncode or len(readings) != 2 or "Application protocol: h2" not in output
            or " 0 failed, 0 errored" not in output or statuses != {"200"}):
        raise InvalidRun(f"h2load did not get 200 over HTTP/2 for every request: {output[-700:]!r}")
    times = sorted(int(each[1]) for each in responses)
    return readings[0], replace(readings[1], requests=len(times)), times[len(times) * 99 // 100]


def _ramp_up(load: Load, counter: memoryview) -> None:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    time.sleep(RAMP_UP_SECONDS)
    while counter[0] < RAMP_UP_REQUESTS * load.connections * load.pipeline:
        if time.monotonic() > deadline:
            raise InvalidRun(f"only {counter[0]} requests were sent in {TIMEOUT_SECONDS} s")
        time.sleep(0.02)


def _take_reading(pids: list[int], requests: int) -> _Reading:
    cpu = procfs.read_cpu_time(pids)
    return _Reading(time.monotonic(), requests, cpu)


def _get_cpu_seconds(first: procfs.CpuTime, last: procfs.CpuTime, processes: int) -> float:
    by_clock, by_ticks = last.by_clock - first.by_clock, last.by_ticks - first.by_ticks
    # utime and stime are each rounded down to a tick, and lag by up to one more.
    if abs(by_clock - by_ticks) > 0.02 * by_clock + 3 * processes * procfs.TICK_SECONDS:
        raise InvalidRun(
            f"the CPU clock gave {by_clock:.3f} s, but utime + stime gave {by_ticks:.2f} s")
    return by_clock
