"""Reads a server's processes, CPU time, memory and sockets from the kernel."""
import ctypes
import os
import time
from dataclasses import dataclass
from pathlib import Path

TICK_SECONDS = 1 / os.sysconf("SC_CLK_TCK")
_libc = ctypes.CDLL(None)


@dataclass(frozen=True)
class CpuTime:
    """User plus system seconds of all threads, past and present, from two sources."""
    by_clock: float
    by_ticks: float


def list_process_tree(root: int) -> list[int]:
    """Returns `root` and all its descendants."""
    children: dict[int, list[int]] = {}
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        try:
            children.setdefault(int(_read_stat(pid)[1]), []).append(pid)
        except (FileNotFoundError, ProcessLookupError):
            continue
    members = [root]
    for pid in members:
        members += children.get(pid, [])
    return sorted(members)


def read_cpu_time(pids: list[int]) -> CpuTime:
    ticks = sum(int(field) for pid in pids for field in _read_stat(pid)[11:13])
    return CpuTime(sum(time.clock_gettime(_read_cpu_clock(pid)) for pid in pids),
                   ticks * TICK_SECONDS)


def read_pss_kb(pids: list[int]) -> int:
    lines = (line for pid in pids
             for line in Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines())
    return sum(int(line.split()[1]) for line in lines if line.startswith("Pss:"))


def count_drained_connections(port: int) -> int:
    """How many connections to `port` are established and have nothing left to read."""
    rows = (line.split() for table in Path("/proc/net").glob("tcp*")
            for line in table.read_text().splitlines()[1:])
    return len({remote for _, local, remote, state, queues, *_ in rows
                if local.endswith(f":{port:04X}") and state == "01"
                and queues.endswith(":00000000")})


def _read_stat(pid: int) -> list[str]:
    """The fields after the program's name, which may itself hold spaces and brackets."""
    return Path(f"/proc/{pid}/stat").read_text(errors="replace").rpartition(")")[2].split()


def _read_cpu_clock(pid: int) -> int:
    clock = ctypes.c_int()
    if error := _libc.clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise OSError(error, os.strerror(error))
    return clock.value
