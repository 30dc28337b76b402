"""Starts and stops a server. Each gets its own upstream, so that no idle pool crowds another."""
import re
import resource
import signal
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from .processes import run_listener
from .servers import PEER_SOURCES, Server
from .workloads import FILES


@dataclass(frozen=True)
class RunningServer:
    server: Server
    pid: int
    port: int
    upstream_pid: int
    upstream_port: int


@dataclass(frozen=True)
class Launcher:
    """Servers run on `server_cores`. All else inherits the harness's own core."""
    work_dir: Path
    server_cores: tuple[int, ...]

    @contextmanager
    def start(self, server: Server, port: int = 0) -> Iterator[RunningServer]:
        directory = self.work_dir / re.sub(r"\W+", "-", server.name).strip("-")
        directory.mkdir(parents=True, exist_ok=True)
        upstream = [str(PEER_SOURCES / "upstream/run.sh"), "upstream"]
        pinned = ["taskset", "-c", ",".join(map(str, self.server_cores)), *server.command]
        with (run_listener(upstream, server.environment, directory / "upstream.log")
              as (upstream_pid, upstream_port), _create_static_files() as files):
            settings = {"UPSTREAM_PORT": str(upstream_port),
                        "STATIC_DIR": files} | server.environment
            with run_listener(pinned, settings, directory / "server.log", port) as (pid, port):
                yield RunningServer(server, pid, port, upstream_pid, upstream_port)


def prepare(descriptors: int) -> None:
    """Call it once, before any server is started."""
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if hard < descriptors:
        sys.exit(f"`ulimit -Hn` is {hard}; raise it to {descriptors} or more")
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # /crash would time the disk
    # The servers have their own sessions, so they stop only if every exit here unwinds.
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, lambda number, _: sys.exit(128 + number))


@contextmanager
def _create_static_files() -> Iterator[str]:
    """A world-readable directory, since nginx's worker may run as nobody."""
    with tempfile.TemporaryDirectory() as directory:
        Path(directory).chmod(0o755)
        for name, content in FILES.items():
            Path(directory, name).write_bytes(content)
            Path(directory, name).chmod(0o644)
        yield directory
