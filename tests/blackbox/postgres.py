"""A PostgreSQL server on loopback, in a temporary directory, for tests and the benchmark."""
import fcntl
import os
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

DIRECTORIES = sorted(path.parent for path in Path("/usr/lib/postgresql").glob("*/bin/initdb"))
PROGRAMS = DIRECTORIES[-1] if DIRECTORIES else None
TIMEOUT_SECONDS = 30
# The server refuses to run as root.
ACCOUNT: dict[str, Any] = (
    {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {})


def find_program(name: str) -> Path:
    assert PROGRAMS, "install the package postgresql"
    return PROGRAMS / name


def find_free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


class Postgres:
    """Runs until it is closed. `settings` are the server's; `url` names its one database.

    With a `primary` it is that server's standby.
    """

    def __init__(self, settings: dict[str, object] | None = None,
                 primary: "Postgres | None" = None) -> None:
        self._temporary = tempfile.TemporaryDirectory()
        self.directory = Path(self._temporary.name)
        self.port = find_free_port()
        self.url = f"postgresql://postgres@127.0.0.1:{self.port}/postgres"
        self.settings = {"listen_addresses": "127.0.0.1", "port": self.port, "fsync": "off",
                         "unix_socket_directories": self.directory, "shared_buffers": "16MB",
                         "dynamic_shared_memory_type": "mmap", **(settings or {})}
        self._frozen: list[int] = []
        self.chown_to_server(self.directory)
        command: list[str | Path] = (
            [find_program("pg_basebackup"), "--write-recovery-conf", "--checkpoint=fast",
             f"--dbname={primary.url}"] if primary else
            [find_program("initdb"), "--auth=trust", "--username=postgres", "--no-locale",
             "--encoding=UTF8"])
        subprocess.run([*command, "--no-sync", "--pgdata=data"], cwd=self.directory, check=True,
                       stdout=subprocess.DEVNULL, **ACCOUNT)
        self.start()

    @staticmethod
    def chown_to_server(path: Path) -> None:
        """Makes the server's user the owner of `path`."""
        if ACCOUNT:
            os.chown(path, ACCOUNT["user"], ACCOUNT["group"])

    def start(self) -> None:
        flags = [f"--{name}={value}" for name, value in self.settings.items()]
        with open(self.directory / "log", "ab") as log:
            fcntl.flock(log, fcntl.LOCK_EX)  # each process of an earlier run holds it till it ends
            (self.directory / "data/postmaster.pid").unlink(missing_ok=True)
            self.process = subprocess.Popen([find_program("postgres"), "-D", "data", *flags],
                                            cwd=self.directory, stdout=log, stderr=log, **ACCOUNT)
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not self._is_ready():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.stop()
                raise RuntimeError(f"PostgreSQL did not start: {self.read_log()}")
            time.sleep(0.01)

    def _is_ready(self) -> bool:
        try:
            return "ready" in (self.directory / "data/postmaster.pid").read_text().split()
        except FileNotFoundError:
            return False

    def read_log(self) -> str:
        return (self.directory / "log").read_text(errors="replace")

    def run_sql(self, script: str) -> str:
        """Runs statements, and returns their rows: one to a line, with | between columns."""
        return subprocess.run(
            [find_program("psql"), "-XAtq", "-v", "ON_ERROR_STOP=1", self.url], input=script,
            text=True, stdout=subprocess.PIPE, check=True, timeout=TIMEOUT_SECONDS).stdout.strip()

    def suspend(self) -> None:
        """Suspends the server and its backends with SIGSTOP, leaving their sockets open."""
        backends = self.run_sql("SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid() "
                                "AND backend_type = 'client backend'")
        self._frozen = [self.process.pid, *map(int, backends.split())]
        self._signal_frozen(signal.SIGSTOP)

    def resume(self) -> None:
        self._signal_frozen(signal.SIGCONT)
        self._frozen = []

    def kill(self) -> None:
        """Kills the server and its backends with SIGKILL."""
        self.suspend()
        self._signal_frozen(signal.SIGKILL)
        self._frozen = []
        self.process.wait(TIMEOUT_SECONDS)

    def _signal_frozen(self, number: int) -> None:
        for pid in self._frozen:
            try:
                os.kill(pid, number)
            except ProcessLookupError:
                pass  # a backend that has just exited

    def stop(self, signum: int = signal.SIGINT) -> None:
        self.resume()
        self.process.send_signal(signum)
        self.process.wait(TIMEOUT_SECONDS)

    def close(self) -> None:
        self.stop(signal.SIGQUIT)
        self._temporary.cleanup()

    def __enter__(self) -> "Postgres":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
